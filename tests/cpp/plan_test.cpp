#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/peaks.h"
#include "plan/order.h"
#include "plan/position.h"
#include "plan/share.h"

namespace stoker {
namespace {

TEST(Peaks, BoundEveryStretchClosely) {
  constexpr uint64_t kSizes = 50'000;
  constexpr uint64_t kCut = 20'011;
  std::vector<uint64_t> before{0};
  std::array<Peaks, 2> parts;
  for (uint64_t i = 0; i < kSizes; ++i) {
    const uint64_t size = 1'000'000 / (1 + random_at(7, i) % 100'000);
    parts[i < kCut ? 0 : 1].add(size);
    before.push_back(before.back() + size);
  }
  for (Peaks& part : parts) part.cut();
  Peaks other_way = parts[1];
  other_way.merge(parts[0]);
  parts[0].merge(parts[1]);
  for (const uint64_t count : {1, 2, 100, 4096, 5000, 49'999}) {
    uint64_t most = 0;
    for (uint64_t i = count; i <= kSizes; ++i) most = std::max(most, before[i] - before[i - count]);
    EXPECT_GE(parts[0].bound(count, 3), most) << count;
    EXPECT_LE(parts[0].bound(count, 3), 3 * most) << count;
    for (const uint64_t spare : {3, 300, 3000})
      EXPECT_EQ(parts[0].bound(count, spare), other_way.bound(count, spare)) << count;
  }
}

TEST(Permutation, IsABijection) {
  for (const uint32_t size : {1, 2, 3, 64, 65, 1000, 4096, 70'001}) {
    const Permutation permutation(size, size);
    std::vector<bool> seen(size);
    for (uint32_t i = 0; i < size; ++i) seen.at(permutation(i)) = true;
    EXPECT_EQ(std::ranges::count(seen, true), size);
  }
}

TEST(Permutation, FavoursNoOrderOfAFewRows) {
  std::map<std::vector<uint32_t>, int> counts;
  for (uint64_t key = 0; key < 24'000; ++key) {
    const Permutation p(4, random_at(0, key));
    ++counts[{p(0), p(1), p(2), p(3)}];
  }
  EXPECT_EQ(counts.size(), 24);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 1000, 130);
}

TEST(EpochOrder, HoldsEachRowOnce) {
  const std::vector<Range> segments = {{0, 100}, {100, 103}, {500, 777}};
  for (const Geometry geometry : {Geometry{1, 1}, {7, 3}, {50, 16}, {380, 5}}) {
    const EpochOrder order(segments, geometry, 1, 2);
    std::set<uint64_t> rows;
    for (uint64_t position = 0; position < 380; ++position) rows.insert(order.row_at(position));
    EXPECT_EQ(rows.size(), 380);
    EXPECT_EQ(std::ranges::count_if(rows, [](uint64_t r) { return r >= 103 && r < 500; }), 0);
    EXPECT_EQ(*rows.rbegin(), 776);
  }
}

TEST(EpochOrder, EveryWindowOfADayDrawsOnEightRowGroups) {
  constexpr uint64_t kGroup = 1 << 20;
  constexpr uint64_t kFile = 8'160'083;
  std::vector<Range> segments;
  for (uint64_t file = 0; file < 24 * kFile; file += kFile) {
    for (uint64_t row = file; row < file + kFile; row += kGroup) {
      segments.push_back({row, std::min(row + kGroup, file + kFile)});
    }
  }
  const Geometry geometry{150'000, 9};
  const EpochOrder order(segments, geometry, 0, 0);
  for (uint64_t position = 0; position < 24 * kFile; position += geometry.window_rows) {
    std::set<std::pair<uint64_t, uint64_t>> groups;
    for (const auto& read_stream : order.window_for({position, position + 1}).read_streams) {
      const uint64_t row = read_stream.front().rows.begin;
      groups.emplace(row / kFile, row % kFile / kGroup);
    }
    ASSERT_GE(groups.size(), 8);
  }
}

TEST(Share, ARankThatWouldRunOutHalvesItsLastFullBatch) {
  const RangeSequence ranges({{0, 21}});
  const Batching batching{10, 2, Tail::kShort};
  const Share longer(ranges, batching, 0);
  const Share shorter(ranges, batching, 1);
  EXPECT_EQ(std::pair(longer.batch_rows(0), longer.batch_rows(1)), std::pair(10UL, 1UL));
  EXPECT_EQ(std::pair(shorter.batch_rows(0), shorter.batch_rows(1)), std::pair(5UL, 5UL));
}

TEST(Position, RedealingKeepsWhatWasNotDeliveredAndTheDroppedTail) {
  const Position rest = redeal({3, {{0, 45}}, 1}, {10, 2, Tail::kDrop}, {5, 1, Tail::kShort});
  EXPECT_EQ(rest, (Position{3, {{10, 20}, {30, 45}}, 0}));
}

TEST(Position, AdvancesAcrossEpochs) {
  const Batching batching{10, 1, Tail::kShort};
  const Position from{0, {{20, 35}}, 1};
  EXPECT_EQ(advance(from, 1, 35, batching), start_of_epoch(1, 35));
  EXPECT_EQ(advance(from, 7, 35, batching), (Position{2, {{0, 35}}, 2}));
}

}  // namespace
}  // namespace stoker
