#include "loader/memory/capacities.h"

#include <algorithm>

namespace stoker {

void add_a_third(uint64_t& capacity, uint64_t likely_most) {
  const uint64_t more = capacity + capacity / 3 + 1;
  capacity = capacity < likely_most ? std::min(more, likely_most) : more;
}

void ChildBufferCapacity::enlarge(const RowSpread& spread, uint64_t child_bytes, uint64_t wanted) {
  // More for each row adds little after a length scan, and nothing once there is room for all rows.
  const bool is_flat = per_row < spread.mean || child_bytes > spread.total;
  add_a_third(per_row, spread.large);
  if (!spread.is_bounded)
    slack += std::max(wanted - std::min(wanted, child_bytes), is_flat ? child_bytes / 8 : 0);
}

void ChildBufferCapacity::make_ample(const RowSpread& spread, uint64_t clump, uint64_t copies) {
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
