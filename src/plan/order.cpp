#include "plan/order.h"

#include <algorithm>

namespace stoker {
namespace {

// The independent random streams of an epoch.
enum : uint8_t { kRunOrder, kRotation, kWindows };

std::vector<Range> permuted_runs(const std::vector<Range>& segments, uint64_t key) {
  std::vector<Range> runs;
  for (const Range& segment : segments) {
    const uint64_t parts = divide_up(segment.size(), EpochOrder::kLongestRun);
    for (uint64_t part = 0; part < parts; ++part) {
      runs.push_back({segment.begin + proportion(segment.size(), part, parts),
                      segment.begin + proportion(segment.size(), part + 1, parts)});
    }
  }
  for (size_t i = runs.size(); i > 1; --i) std::swap(runs[i - 1], runs[random_at(key, i) % i]);
  return runs;
}

}  // namespace

EpochOrder::EpochOrder(const std::vector<Range>& segments, uint64_t window_rows)
    : geometry_{window_rows, 1}, runs_(segments) {}

EpochOrder::EpochOrder(const std::vector<Range>& segments, Geometry geometry, uint64_t seed,
                       uint64_t epoch)
    : shuffled_(true),
      geometry_(geometry),
      key_(random_at(random_at(seed, 0), epoch)),
      runs_(permuted_runs(segments, random_at(key_, kRunOrder))),
      rotation_(random_at(key_, kRotation) % std::max<uint64_t>(runs_.size(), 1)) {}

WindowPlan EpochOrder::window_for(Range wanted) const {
  const uint64_t size = geometry_.window_rows;
  WindowPlan window;
  if (shuffled_) {
    const uint64_t index = wanted.begin / size;
    window.positions = {index * size, std::min(index * size + size, runs_.size())};
    window.permutation = Permutation(static_cast<uint32_t>(window.positions.size()),
                                     random_at(random_at(key_, kWindows), index));
  } else {
    window.positions = {wanted.begin, std::min(wanted.begin + size, wanted.end)};
  }

  // Positions are dealt to the lanes in turn.
  const uint32_t lanes = geometry_.places;
  const auto dealt = [lanes](uint64_t positions, uint32_t lane) {
    return (positions + lanes - 1 - lane) / lanes;
  };
  window.lanes.resize(lanes);
  uint64_t lane_start = rotation_;
  uint32_t filled = 0;
  for (uint32_t lane = 0; lane < lanes; ++lane) {
    append({lane_start + dealt(window.positions.begin, lane),
            lane_start + dealt(window.positions.end, lane)},
           filled, window.lanes[lane]);
    lane_start += dealt(runs_.size(), lane);
  }
  return window;
}

void EpochOrder::append(Range offsets, uint32_t& filled, std::vector<Stretch>& lane) const {
  while (offsets.size() > 0) {
    Range rows = runs_.from(offsets.begin % runs_.size());
    rows.end = rows.begin + std::min(rows.size(), offsets.size());
    lane.push_back({rows, filled});
    filled += static_cast<uint32_t>(rows.size());
    offsets.begin += rows.size();
  }
}

uint64_t EpochOrder::row_at(uint64_t position) const {
  const WindowPlan window = window_for({position, position + 1});
  const uint32_t offset =
      window.permutation(static_cast<uint32_t>(position - window.positions.begin));
  uint64_t row = 0;
  for (const std::vector<Stretch>& lane : window.lanes) {
    for (const Stretch& stretch : lane) {
      if (stretch.offset <= offset) row = stretch.rows.begin + (offset - stretch.offset);
    }
  }
  return row;
}

}  // namespace stoker
