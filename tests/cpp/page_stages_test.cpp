// The bodies of the kernels that take whole pages, against the host's way of reading them.
#include "../fuzz/page_stages.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "../fuzz/support.h"
#include "fixtures.h"
#include "kernels/phases.h"

namespace stoker::testing {
namespace {

constexpr uint32_t kOnlySmallPages = 20'000;

/// Mostly one after another, with some jumps either way.
std::vector<Range> random_ranges(uint64_t rows, std::mt19937& random) {
  std::vector<Range> ranges;
  for (uint64_t at = 0; ranges.size() < 12; at = ranges.back().end % rows) {
    if (random() % 4 == 0) at = random() % rows;
    ranges.push_back({at, std::min(rows, at + 1 + random() % (rows / 3 + 1))});
  }
  return ranges;
}

template <class Take>
void for_each_chunk(const std::string& path, Take take) {
  const File file(path);
  const parquet::Footer footer = parquet::read_footer(file);
  for (const parquet::RowGroup& group : footer.groups) {
    for (size_t i = 0; i < footer.leaves().size(); ++i) {
      if (is_of_numbers(footer.leaves()[i]))
        take(parquet::ChunkSource{&file, &footer.leaves()[i], &group.chunks[i], {0, group.rows}});
    }
  }
}

TEST(PageStages, GiveWhatTheHostDoes) {
  std::mt19937 random(1);
  for (const auto& entry : std::filesystem::directory_iterator(fixture("pages"))) {
    for_each_chunk(entry.path(), [&](const parquet::ChunkSource& source) {
      SCOPED_TRACE(entry.path().string() + ": " + source.leaf->type.name);
      const std::vector<Range> ranges = random_ranges(source.rows.size(), random);
      const DecodedRanges expected = decode_ranges(source, ranges, std::nullopt);
      const DecodedRanges whole = decode_ranges(source, ranges, kMiB);
      ASSERT_TRUE(expected.values);
      EXPECT_TRUE(whole.values == expected.values);
      EXPECT_GT(whole.whole_pages, 0);
      // Pages that cannot be kept are then read by the host, among those that can.
      EXPECT_TRUE(decode_ranges(source, ranges, kOnlySmallPages).values == expected.values);
    });
  }
}

TEST(PageStages, SnappyPagesThatCannotGoWholeGoInBlocks) {
  std::mt19937 random(4);
  for (const std::string version : {"1.0", "2.0"}) {
    uint32_t columns_in_blocks = 0;
    for_each_chunk(
        fixture("giant/snappy-" + version + ".parquet"), [&](const parquet::ChunkSource& source) {
          SCOPED_TRACE(version + ": " + source.leaf->type.name);
          const std::vector<Range> ranges = random_ranges(source.rows.size(), random);
          const DecodedRanges in_blocks = decode_ranges(source, ranges, kOnlySmallPages);
          ASSERT_TRUE(in_blocks.values);
          EXPECT_TRUE(in_blocks.values == decode_ranges(source, ranges, std::nullopt).values);
          if (source.leaf->type.name == "plain" && in_blocks.blocks > 4) ++columns_in_blocks;
        });
    EXPECT_EQ(columns_in_blocks, 1);
  }
}

TEST(PageStages, AcceptNoDamageThatTheHostRefuses) {
  std::mt19937 random(2);
  uint32_t refused = 0;
  uint32_t accepted = 0;
  for (const std::string name :
       {"small/none-1.0", "small/snappy-1.0", "small/none-2.0", "small/snappy-2.0",
        "small/zstd-1.0", "small/gzip-2.0", "giant/snappy-2.0"}) {
    const File sound(fixture(name + ".parquet"));
    const bool is_giant = name.starts_with("giant");
    Buffer bytes(sound.stamp().size);
    const parquet::Footer footer = parquet::read_footer(sound);
    for (int trial = 0; trial < (is_giant ? 20 : 250); ++trial) {
      const size_t column = is_giant ? 1 : trial % 2;
      const parquet::Chunk& chunk = footer.groups[0].chunks[column];
      sound.read(0, bytes);
      bytes[chunk.begin + random() % (chunk.end - chunk.begin)] ^= 1U << random() % 8;
      const File file(write_scratch("page", bytes));
      const Range rows{0, footer.groups[0].rows};
      const parquet::ChunkSource source{&file, &footer.leaves()[column], &chunk, rows};
      const uint32_t capacity = is_giant && trial % 2 == 0 ? kOnlySmallPages : kMiB;
      const DecodedRanges whole = decode_ranges(source, {rows}, capacity);
      ++(whole.values ? accepted : refused);
      EXPECT_TRUE(!whole.values ||
                  whole.values == decode_ranges(source, {rows}, std::nullopt).values)
          << name << trial;
    }
  }
  EXPECT_GT(std::min(accepted, refused), 100);
}

TEST(PageStages, StringsBecomeIdsUnlessTheyAreCutOff) {
  std::mt19937 random(5);
  const IdTable table{.buckets = 1'000'003};
  const auto memory = std::make_unique<pages::ChainMemory>();
  for (uint32_t trial = 0; trial < 60; ++trial) {
    const uint32_t begin = random() % 9;
    const uint32_t spread = std::array{1, 12, 40'000}.at(trial % 3);
    PageBuffer page(begin);
    std::vector<uint32_t> expected(1 + random() % (spread > 100 ? 9 : 9000));
    for (uint32_t& id : expected) {
      const uint32_t letters = trial % 5 + random() % spread;
      const size_t at = page.size() + 4;
      page.resize(at + letters);
      store(&page[at - 4], letters);
      std::generate_n(page.data() + at, letters, [&] { return random() % 3; });
      id = static_cast<uint32_t>(table.of_string({page.data() + at, letters}));
    }
    const auto end = static_cast<uint32_t>(page.size());
    page.resize(pages::IndexedPage::padded(end));
    std::vector<uint32_t> ids(expected.size());
    const auto write = [&](uint32_t until) {
      return pages::write_string_ids(page.data(), begin, until, ids.size(), table,
                                     reinterpret_cast<uint8_t*>(ids.data()), 4, *memory);
    };
    EXPECT_FALSE(write(end - 1)) << trial;
    EXPECT_TRUE(write(end)) << trial;
    EXPECT_TRUE(ids == expected) << trial;
  }
}

TEST(Phases, ReadsSeeTheWritesBeforeThemAndNoOthers) {
  using Origin = PageRows::Origin;
  using Time = std::tuple<int, int, PhaseStep>;
  std::mt19937 random(3);
  PhaseCounter phases;
  int launch = 0;
  const auto time = [&](bool is_new_launch, PhaseStep step) {
    return Time{launch += is_new_launch ? 1 : 0, phases.phase(), step};
  };
  struct Buffer {
    void write(Time time) {
      EXPECT_LT(std::max(written, read), time);
      written = time;
    }
    void use(Time time) {
      EXPECT_LT(written, time);
      read = std::max(read, time);
    }
    Time written{-1, 0, {}};
    Time read{-1, 0, {}};
  } dictionary, page_memory;
  for (int i = 0; i < 10'000; ++i) {
    const auto choice = random() % 6;
    if (choice == 3) {
      dictionary.write(
          time(phases.add_page_rows(Origin::kDictionary), PhaseStep::kDictionaryPages));
    } else if (choice == 5) {
      dictionary.write(time(phases.begin_dictionary(), PhaseStep::kDictionaries));
    } else if (choice == 4) {
      phases.add_slice();
      dictionary.use(time(false, PhaseStep::kSlices));
    } else {
      const auto origin = static_cast<Origin>(choice);
      const Time rows = time(phases.add_page_rows(origin), PhaseStep::kPageRows);
      dictionary.use(rows);
      if (origin == Origin::kKept) page_memory.use(rows);
      if (origin == Origin::kNewToKeep) page_memory.write(time(false, PhaseStep::kKeeping));
    }
  }
  EXPECT_LT(launch, 10'000 / PhaseSet::kPhases);
}

}  // namespace
}  // namespace stoker::testing
