#include <algorithm>

#include "base/hash.h"
#include "fixtures.h"

namespace stoker::testing {
namespace {

constexpr uint64_t kBuckets = 97;
constexpr std::array kStrings = {"dictionary", "plain", "lengths", "prefixes"};

std::string word_of(int64_t row) { return row % 7 == 3 ? "" : std::to_string(row % 1000); }
int64_t length_of(int64_t row) { return row % 7 == 3 ? 0 : row % 4; }
int64_t position_of(int64_t row) { return word_of(row) == "5" ? 1 : word_of(row) == "18" ? 2 : 0; }

int64_t bucket_of(int64_t row) {
  const std::string word = word_of(row);
  return static_cast<int64_t>(XXH64(word.data(), word.size(), 0) % kBuckets);
}

std::shared_ptr<const Vocabulary> vocabulary() {
  return std::make_shared<Vocabulary>(std::vector<std::string>{"5", "18"});
}

template <class T = int64_t>
const T* values(const Batch& batch, size_t tensor) {
  return static_cast<const T*>(batch.tensors.at(tensor).data);
}

/// Item `i` of the ragged tensor whose offsets follow it.
template <class List>
List item(const Batch& batch, size_t tensor, int64_t i) {
  const auto* const first = values<typename List::value_type>(batch, tensor);
  return List(first + values(batch, tensor + 1)[i], first + values(batch, tensor + 1)[i + 1]);
}

/// Calls `check(batch, i, row)` for each row of each file, in order and shuffled.
template <class Check>
void for_each_row(std::vector<Feature> features, Check check) {
  features.reserve(features.size() + 1);  // GCC 12 warns of an overflow without it.
  features.emplace_back(RowIndex{});
  for (const std::string& path : Dataset({fixture("lists")}).files()) {
    SCOPED_TRACE(path);
    const Dataset dataset({path});
    LoaderOptions options{.batch_size = 999, .memory = 32 << 20, .threads = 3};
    for (const bool shuffle : {false, true}) {
      options.shuffle = shuffle;
      if (shuffle) options.shuffle_rows = dataset.size() / 3;
      Loader loader(dataset, features, options);
      std::vector<bool> is_seen(dataset.size());
      for (Iterator batches = loader.iterate(); const auto batch = batches.next();) {
        for (int64_t i = 0; i < batch->tensors.back().shape[0]; ++i) {
          const int64_t row = values(*batch, batch->tensors.size() - 1)[i];
          ASSERT_TRUE(check(*batch, i, row)) << row;
          is_seen.at(row) = true;
        }
      }
      EXPECT_EQ(std::ranges::count(is_seen, true), dataset.size());
      EXPECT_EQ(loader.stats().rows, dataset.size());
      EXPECT_LE(loader.stats().peak_host_bytes, options.memory);
    }
  }
}

TEST(Lists, StringsInEveryEncoding) {
  const Ragged strings{{kStrings.begin(), kStrings.end()}};
  for_each_row({strings}, [](const Batch& batch, int64_t i, int64_t row) {
    for (size_t column = 0; column < kStrings.size(); ++column, i += batch.tensors[2].shape[0]) {
      if (item<std::string>(batch, 0, i) != word_of(row)) return false;
    }
    return true;
  });
}

TEST(Lists, NumbersStringsAndIdsInLists) {
  const std::vector<Feature> features = {
      Named{"numbers"}, Named{"words"}, Ragged{{"words"}, {.buckets = kBuckets}},
      Padded{"words", 2, {.vocabulary = vocabulary()}, int64_t{-1}}, Length{"numbers"}};
  for_each_row(features, [](const Batch& batch, int64_t i, int64_t row) {
    using Numbers = std::vector<int64_t>;
    const int64_t length = length_of(row);
    const int64_t* const words = values(batch, 4) + i;
    return item<Numbers>(batch, 0, i) == Numbers(length, row) && words[1] - words[0] == length &&
           (length == 0 || item<std::string>(batch, 2, words[1] - 1) == word_of(row)) &&
           item<Numbers>(batch, 5, i) == Numbers(length, bucket_of(row)) &&
           values(batch, 7)[2 * i + 1] == (length > 1 ? position_of(row) : -1) &&
           values(batch, 8)[i] == length;
  });
}

TEST(Lists, IdsOfStringsWithNoListBesideThem) {
  Stack buckets{{}, {.buckets = kBuckets}};
  Stack positions{{}, {.vocabulary = vocabulary()}};
  for (const char* name : kStrings) buckets.columns.push_back({name});
  positions.columns = buckets.columns;
  for_each_row({buckets, positions}, [](const Batch& batch, int64_t i, int64_t row) {
    const auto all_are = [&](size_t tensor, int64_t id) {
      const int64_t* const ids = values(batch, tensor) + kStrings.size() * i;
      return std::count(ids, ids + kStrings.size(), id) == kStrings.size();
    };
    return all_are(0, bucket_of(row)) && all_are(1, position_of(row));
  });
}

}  // namespace
}  // namespace stoker::testing
