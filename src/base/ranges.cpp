#include "base/ranges.h"

#include <algorithm>

namespace stoker {

RangeSequence::RangeSequence(std::vector<Range> ranges) : ranges_(std::move(ranges)) {
  starts_.reserve(ranges_.size() + 1);
  starts_.push_back(0);
  for (const Range& range : ranges_) starts_.push_back(starts_.back() + range.size());
}

Range RangeSequence::from(uint64_t offset) const {
  const size_t index = std::ranges::upper_bound(starts_, offset) - starts_.begin() - 1;
  const Range& range = ranges_.at(index);
  return {range.begin + offset - starts_[index], range.end};
}

void RangeSequence::select(Range offsets, std::vector<Range>& out) const {
  while (offsets.size() > 0) {
    Range range = from(offsets.begin);
    range.end = range.begin + std::min(range.size(), offsets.size());
    offsets.begin += range.size();
    if (!out.empty() && out.back().end == range.begin) {
      out.back().end = range.end;
    } else {
      out.push_back(range);
    }
  }
}

uint64_t total_size(const std::vector<Range>& ranges) {
  uint64_t total = 0;
  for (const Range& range : ranges) total += range.size();
  return total;
}

bool are_ordered_within(const std::vector<Range>& ranges, uint64_t limit) {
  uint64_t floor = 0;
  for (const Range& range : ranges) {
    if (range.begin < floor || range.end <= range.begin || range.end > limit) return false;
    floor = range.end;
  }
  return true;
}

}  // namespace stoker
