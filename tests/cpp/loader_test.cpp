#include <algorithm>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <thread>

#include "fixtures.h"

namespace stoker::testing {
namespace {

std::vector<int64_t> sorted(std::vector<int64_t> rows) {
  std::ranges::sort(rows);
  return rows;
}

std::vector<int64_t> first_rows(uint64_t count) {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

LoaderOptions shuffled(uint64_t batch_size, uint64_t shuffle_rows) {
  return {.batch_size = batch_size, .shuffle = true, .shuffle_rows = shuffle_rows, .threads = 4};
}

TEST(Loader, ReadsEveryCodecWithSmallAndGiantPages) {
  for (const char* size : {"small", "giant"}) {
    for (const std::string& path : Dataset({fixture(size)}).files()) {
      SCOPED_TRACE(path);
      const Dataset dataset({path});
      Loader in_order(dataset, all_features(), {.batch_size = 999, .threads = 3});
      EXPECT_EQ(checked_rows(in_order.iterate()), first_rows(dataset.size()));
      LoaderOptions options = shuffled(50'000, dataset.size() / 3);
      options.memory = 24 << 20;
      Loader mixed(dataset, all_features(), options);
      EXPECT_EQ(sorted(checked_rows(mixed.iterate())), first_rows(dataset.size()));
      EXPECT_LE(mixed.stats().peak_host_bytes, options.memory);
    }
  }
}

TEST(Loader, ReadsTheRowsThatAFilterKeeps) {
  const Dataset dataset({Dataset({fixture("small")}).files().front()});
  const Condition condition =
      ((col("plain") < 9000.5) & (col("flag") == true)) | col("delta").isin({4, 25});
  std::vector<int64_t> expected = first_rows(dataset.size());
  std::erase_if(expected, [](int64_t row) {
    const int64_t value = row * row % 30'011;
    return row % 7 == 3 || !((value <= 9000 && row % 3 == 0) || value == 4 || value == 25);
  });
  Loader loader(filter(dataset, condition), all_features(), {.batch_size = 999});
  EXPECT_EQ(checked_rows(loader.iterate()), expected);
  EXPECT_THROW(filter(dataset, col("plain") == "text"), std::invalid_argument);
  EXPECT_THROW(filter(dataset, Condition{{{Condition::Kind::kAnd}}}), std::invalid_argument);
}

TEST(Loader, LargeWindowsAndBatchesHoldTheRightValues) {
  constexpr int64_t kRowsInFile = 70'000;
  const Dataset dataset = Dataset({fixture("giant")}).slice({0, 4 * kRowsInFile});
  const Stack stack{{{"dictionary"}, {"plain"}, {"delta"}, {"split"}, {"narrow"}},
                    {.fill = int64_t{-1}, .dtype = DType::kInt32}};
  LoaderOptions options = shuffled(160'001, 120'001);
  options.threads = 2;
  Loader loader(dataset, {RowIndex{}, stack}, options);
  std::vector<int64_t> rows;
  for (Iterator batches = loader.iterate(); const auto batch = batches.next();) {
    const auto* index = static_cast<const int64_t*>(batch->tensors[0].data);
    const auto* values = static_cast<const int32_t*>(batch->tensors[1].data);
    for (int64_t i = 0; i < 5 * batch->tensors[0].shape[0]; ++i) {
      const int64_t row = index[i / 5] % kRowsInFile;
      ASSERT_EQ(values[i], row % 7 == 3 ? -1 : row * row % 30'011) << row;
    }
    rows.insert(rows.end(), index, index + batch->tensors[0].shape[0]);
  }
  EXPECT_EQ(sorted(rows), first_rows(dataset.size()));
}

TEST(Loader, IdlingBetweenBatchesChangesNothing) {
  const Dataset dataset({fixture("groups.parquet")});
  LoaderOptions options = shuffled(2000, 5000);
  const std::vector<int64_t> expected =
      checked_rows(Loader(dataset, all_features(), options).iterate());
  options.idle_timeout = 0;
  Loader loader(dataset, all_features(), options);
  Iterator batches = loader.iterate();
  std::vector<int64_t> rows;
  for (int step = 0; const auto batch = batches.next(); ++step) {
    check_batch(*batch, rows);
    while (step % 6 == 0 && loader.stats().host_bytes > 0) std::this_thread::yield();
  }
  EXPECT_EQ(rows, expected);
}

TEST(Loader, LoadersOnSeveralThreadsShareThePoolAndOutliveNothing) {
  const Dataset dataset({fixture("groups.parquet")});
  std::vector<std::vector<Batch>> kept(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(kept.size());
    for (std::vector<Batch>& batches : kept) {
      threads.emplace_back([&] {
        for (int round = 0; round < 5; ++round) {
          Loader loader(dataset, all_features(), shuffled(1000, 3000));
          Iterator iterator = loader.iterate();
          for (int step = 0; step < 7; ++step) {
            if (auto batch = iterator.next()) batches.push_back(std::move(*batch));
          }
        }
      });
    }
  }
  std::vector<int64_t> rows;
  for (const std::vector<Batch>& batches : kept) {
    for (const Batch& batch : batches) check_batch(batch, rows);
  }
  EXPECT_EQ(rows.size(), 4 * 5 * 7 * 1000);
}

TEST(Loader, ClosingFromAnotherThreadEndsAnEndlessLoop) {
  LoaderOptions options = shuffled(9000, 3000);
  options.repeat = true;
  Loader loader(Dataset({fixture("groups.parquet")}), all_features(), options);
  const std::jthread closer([&] {
    while (loader.state().position.epoch < 2) std::this_thread::yield();
    loader.close();
  });
  EXPECT_THROW(checked_rows(loader.iterate()), Error);
}

TEST(Loader, AnInterruptedWaitLosesNoRows) {
  struct Interrupt : std::exception {};
  Loader loader(Dataset({fixture("groups.parquet")}), all_features(), shuffled(50'000, 4));
  Iterator batches = loader.iterate();
  EXPECT_THROW(batches.next({[] { throw Interrupt(); }, {}}), Interrupt);
  EXPECT_EQ(sorted(checked_rows(std::move(batches))), first_rows(50'000));
}

/// Mostly for the sanitizers: damage may go unnoticed, but must not reach outside a buffer.
TEST(Loader, DamagedFilesGiveADataErrorOrAllTheirRows) {
  std::mt19937 random(0);
  const std::string damaged = fixture("damaged.parquet");
  int refusals = 0;
  for (const auto& [size, trials] : {std::pair{"small", 150}, std::pair{"giant", 4}}) {
    for (const std::string& path : Dataset({fixture(size)}).files()) {
      std::string good(std::filesystem::file_size(path), 0);
      std::ifstream(path, std::ios::binary).read(good.data(), std::ssize(good));
      for (int trial = 0; trial < trials; ++trial) {
        std::string bad = good;
        for (int i = 0; i < 3; ++i) bad[random() % bad.size()] = static_cast<char>(random());
        std::ofstream(damaged, std::ios::binary) << bad;
        try {
          const Dataset dataset({damaged});
          std::vector<Feature> features = {RowIndex{}};
          for (const Field& field : dataset.schema()) {
            if (field.loadable) features.emplace_back(Column{field.name});
          }
          Loader loader(dataset, features, {.batch_size = 4000, .fill = int64_t{0}});
          for (Iterator batches = loader.iterate(); batches.next();) {
          }
          EXPECT_EQ(loader.stats().rows, dataset.size());
        } catch (const DataError& error) {
          EXPECT_TRUE(std::string(error.what()).starts_with(damaged)) << error.what();
          ++refusals;
        }
      }
    }
  }
  EXPECT_GT(refusals, 500);
}

}  // namespace
}  // namespace stoker::testing
