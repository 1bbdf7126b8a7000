#pragma once

#include <cstdint>
#include <vector>

#include "stoker/dataset.h"

namespace stoker {

/// Ranges laid end to end, and addressed by the offset into that sequence.
class RangeSequence {
 public:
  explicit RangeSequence(std::vector<Range> ranges);

  uint64_t size() const { return starts_.back(); }

  /// The rest of the range that holds `offset`, which must be below `size()`.
  Range from(uint64_t offset) const;

  /// Appends the ranges at `offsets` to `out`, joining those that touch.
  void select(Range offsets, std::vector<Range>& out) const;

 private:
  std::vector<Range> ranges_;
  std::vector<uint64_t> starts_;
};

uint64_t total_size(const std::vector<Range>& ranges);

/// Whether the ranges are in order, not empty, apart from each other and below `limit`.
bool are_ordered_within(const std::vector<Range>& ranges, uint64_t limit);

/// floor(total * part / parts), without overflow.
inline uint64_t proportion(uint64_t total, uint64_t part, uint64_t parts) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(total) * part / parts);
}

}  // namespace stoker
