#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/peaks.h"
#include "dataset/selections/joined.h"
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

std::vector<uint64_t> rows_of(const EpochOrder& order, uint64_t size) {
  std::vector<uint64_t> rows;
  for (std::deque<Range> left{{0, size}}; !left.empty();) {
    const WindowPlan window = order.plan(take_window(order, left));
    for (uint32_t i = 0; i < window.positions.size(); ++i)
      rows.push_back(window.row_at(window.index_at(i)));
  }
  return rows;
}

/// Ranges, a bitmap, a list with repeats, and a mix in which one source runs out many times.
std::vector<SelectionPtr> some_selections(const std::vector<Range>& segments) {
  const RowSet all(segments);
  std::vector<uint64_t> mask;
  std::vector<uint64_t> list;
  for (uint64_t i = 0; i < 500; ++i) {
    mask.push_back(random_at(1, i));
    list.push_back(all.at(random_at(2, i) % all.size()));
  }
  const std::vector<JoinedPart> parts{{select_set(RowSet({{0, 100}})), 0, 70},
                                      {select_set(RowSet({{0, 3}})), 100, 100},
                                      {select_list({7, 200, 7, 31}), 500, 30}};
  return {select_set(all), select_set(all.where(mask)), select_list(list),
          select_joined(Selection::Kind::kMix, parts)};
}

TEST(EpochOrder, HoldsTheSelectedRowsWhateverAPipelineHasRoomFor) {
  const std::vector<Range> segments = {{0, 100}, {100, 103}, {500, 777}};
  for (const SelectionPtr& selection : some_selections(segments)) {
    const uint64_t size = selection->size();
    std::vector<uint64_t> expected = list_rows(*selection, {0, size}, {1, 2});
    EXPECT_EQ(rows_of({*selection, {segments}, {}, {1, 2}, {33, 3}}, size), expected);
    std::ranges::sort(expected);
    for (const Geometry geometry : {Geometry{1, 1}, {7, 3}, {50, 16}, {size, 1, Order::kUniform}}) {
      const EpochOrder order(*selection, {segments}, geometry, {1, 2},
                             {geometry.window_rows, geometry.places});
      std::vector<uint64_t> rows = rows_of(order, size);
      const uint64_t other = geometry.order == Order::kUniform ? 37 : 3 * geometry.window_rows;
      EXPECT_EQ(rows_of({*selection, {segments}, geometry, {1, 2}, {other, 2}}, size), rows);
      EXPECT_EQ(order.row_at(size / 2), rows[size / 2]);
      // A shuffle takes other rows from a source that the epoch does not finish.
      if (!selection->is_fixed()) continue;
      std::ranges::sort(rows);
      EXPECT_EQ(rows, expected);
    }
  }
}

TEST(EpochOrder, IsUniformBeyondThirtyTwoBits) {
  const std::vector<Range> segments = {{0, uint64_t{3} << 33}};
  const SelectionPtr selection = select_set(RowSet(segments));
  const EpochOrder order(*selection, {segments}, {selection->size(), 1, Order::kUniform}, {},
                         {3000, 1});
  const std::vector<uint64_t> rows = rows_of(order, 3000);
  EXPECT_EQ(std::set(rows.begin(), rows.end()).size(), 3000);
  for (uint64_t third = 0; third < 3; ++third)
    EXPECT_NEAR(std::ranges::count(rows, third, [](uint64_t row) { return row >> 33; }), 1000, 130);
}

TEST(EpochOrder, EveryWindowOfADayDrawsOnAllPartsOfIt) {
  constexpr uint64_t kGroup = 1 << 20;
  constexpr uint64_t kFile = 8'160'083;
  std::vector<Range> segments;
  for (uint64_t file = 0; file < 24 * kFile; file += kFile) {
    for (uint64_t row = file; row < file + kFile; row += kGroup) {
      segments.push_back({row, std::min(row + kGroup, file + kFile)});
    }
  }
  const SelectionPtr selection = select_set(RowSet(segments));
  const EpochOrder order(*selection, {segments}, {150'000, 9}, {}, {150'000, 9});
  for (std::deque<Range> left{{0, 24 * kFile}}; !left.empty();) {
    std::set<uint64_t> quarters;
    for (const Stretch& stretch : order.plan(take_window(order, left)).stretches)
      quarters.insert(stretch.picks.rows.begin / (6 * kFile));
    ASSERT_EQ(quarters.size(), 4);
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
