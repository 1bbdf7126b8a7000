#include "loader/memory/capacities.h"

#include <algorithm>

namespace stoker {

void add_a_third(uint64_t& room, uint64_t likely_most) {
  const uint64_t more = room + room / 3 + 1;
  room = room < likely_most ? std::min(more, likely_most) : more;
}

void HeapCapacity::enlarge(const RowSpread& spread, uint64_t heap, uint64_t wanted) {
  // More for each row adds little after a census, and nothing once there is room for all rows.
  const bool is_flat = per_row < spread.mean || heap > spread.total;
  add_a_third(per_row, spread.large);
  if (!spread.is_bounded)
    slack += std::max(wanted - std::min(wanted, heap), is_flat ? heap / 8 : 0);
}

void HeapCapacity::make_ample(const RowSpread& spread, uint64_t clump, uint64_t copies) {
  per_row += per_row / 2;
  slack = std::max(2 * slack, copies * std::min(spread.total, clump));
}

void RefusedChunks::add(const Refusal& refusal) {
  // Each costs a restart. So many are their writer's habit, which the column's others will share.
  constexpr size_t kMostChunks = 16;
  rows_.emplace(refusal.input, refusal.row);
  if (rows_.size() > kMostChunks) whole_inputs_.insert(refusal.input);
}

bool RefusedChunks::has(uint32_t input, Range group) const {
  return whole_inputs_.contains(input) ||
         rows_.lower_bound({input, group.begin}) != rows_.lower_bound({input, group.end});
}

}  // namespace stoker
