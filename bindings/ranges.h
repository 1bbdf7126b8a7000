#pragma once

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace stoker::python {

using RangePairs = std::vector<std::pair<uint64_t, uint64_t>>;

inline RangePairs to_pairs(const std::vector<Range>& ranges) {
  RangePairs pairs;
  for (const Range& range : ranges) pairs.emplace_back(range.begin, range.end);
  return pairs;
}

inline std::vector<Range> from_pairs(const RangePairs& pairs) {
  std::vector<Range> ranges;
  for (const auto& [begin, end] : pairs) ranges.push_back({begin, end});
  return ranges;
}

}  // namespace stoker::python
