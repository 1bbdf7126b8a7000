#include "dataset/selections/resampled.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/text.h"

namespace stoker {
namespace {

/// Every third row, in a common class, a rare one, and one that is repeated.
Resampling sample(uint64_t rows, bool is_weighted) {
  Resampling resampling{{}, {}, {}, {static_cast<double>(rows) / 5, 3, static_cast<double>(rows)}};
  std::vector<uint64_t> chosen;
  for (uint64_t i = 0; i < rows; ++i) {
    chosen.push_back(3 * i);
    resampling.classes.push_back(i % 3001 == 1 ? 1 : i % 4 == 0 ? 2 : 0);
    if (is_weighted) resampling.weights.push_back(1 + random_at(0, i) % 1000);
  }
  resampling.rows = RowSet::of(chosen);
  return resampling;
}

TEST(Resampled, RowsComeAsOftenAsExpected) {
  constexpr uint64_t kRows = 21'000;
  constexpr uint64_t kEpochs = 100;
  for (const bool is_weighted : {false, true}) {
    const Resampling resampling = sample(kRows, is_weighted);
    const SelectionPtr selection = select_resampled(resampling);
    const std::vector<double> expected = selection->expected_copies();
    std::vector<double> errors(kRows);
    for (uint64_t epoch = 0; epoch < kEpochs; ++epoch) {
      std::vector<uint64_t> copies(kRows);
      std::vector<double> totals(3);
      for (const uint64_t row : list_rows(*selection, {0, selection->size()}, {5, epoch})) {
        ++copies[row / 3];
        ++totals[resampling.classes[row / 3]];
      }
      ASSERT_EQ(totals, resampling.totals);
      ASSERT_LE(std::ranges::max(copies), selection->most_copies());
      for (uint64_t i = 0; i < kRows; ++i) {
        const double error = static_cast<double>(copies[i]) - expected[i];
        ASSERT_LT(std::abs(error), 1);
        errors[i] += error / kEpochs;
      }
    }
    // The standard deviation is 0.05 at the most.
    EXPECT_LT(std::ranges::max(errors), 0.25);
    EXPECT_GT(std::ranges::min(errors), -0.25);
  }
}

TEST(Resampled, APlaceHasOneRowHoweverItIsAskedFor) {
  for (const bool is_weighted : {false, true}) {
    const SelectionPtr selection = select_resampled(sample(50'000, is_weighted));
    const std::vector<uint64_t> all = list_rows(*selection, {0, selection->size()}, {1, 2});
    for (const size_t count : {0, 1, 7, 5000}) {
      std::vector<uint64_t> places(count);
      for (size_t i = 0; i < count; ++i) places[i] = random_at(count, i) % all.size();
      for (int round = 0; round < 2; ++round, std::ranges::sort(places)) {
        std::vector<uint64_t> rows = places;
        selection->find({1, 2}, rows);
        for (size_t i = 0; i < count; ++i) ASSERT_EQ(rows[i], all[places[i]]);
      }
    }
  }
}

TEST(Resampled, DamageIsRefusedOrChangesTheHash) {
  const SelectionPtr selection = select_resampled(sample(40, true));
  Archive saved;
  save_selection(*selection, saved);
  const auto hash_of = [](const std::string& bytes) -> std::optional<uint64_t> {
    try {
      Archive archive(as_bytes(bytes));
      const SelectionPtr loaded = load_selection(archive);
      list_rows(*loaded, {0, std::min<uint64_t>(loaded->size(), 100)});
      return loaded->hash(0);
    } catch (const Malformed&) {
      return std::nullopt;
    }
  };
  ASSERT_EQ(hash_of(saved.written()), selection->hash(0));
  Archive rows;
  RowSet(selection->rows()).transfer(rows);
  for (size_t i = 1 + rows.written().size(); i < saved.written().size(); ++i) {
    EXPECT_EQ(hash_of(saved.written().substr(0, i)), std::nullopt);
    for (const int bit : {0, 3, 6}) {
      std::string damaged = saved.written();
      damaged[i] = static_cast<char>(damaged[i] ^ 1 << bit);
      EXPECT_NE(hash_of(damaged), selection->hash(0));
    }
  }
}

}  // namespace
}  // namespace stoker
