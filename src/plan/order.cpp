#include "plan/order.h"

#include <algorithm>

namespace stoker {
namespace {

// The independent random streams of an epoch.
enum : uint8_t { kRunOrder, kRotation, kWindows, kAugmentation };

template <class T>
void permute(std::vector<T>& items, uint64_t key) {
  for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[random_at(key, i) % i]);
}

uint64_t epoch_key(uint64_t seed, uint64_t epoch) { return random_at(random_at(seed, 0), epoch); }

std::vector<Range> permuted_runs(std::vector<std::vector<Range>> files, uint64_t key) {
  permute(files, key);
  std::vector<Range> runs;
  for (const std::vector<Range>& file : files) runs.insert(runs.end(), file.begin(), file.end());
  return runs;
}

std::vector<Range> permuted_runs(const std::vector<Range>& segments, uint64_t key) {
  std::vector<Range> runs;
  runs.reserve(segments.size());
  for (const Range& segment : segments) {
    const uint64_t parts = divide_up(segment.size(), EpochOrder::kLongestRun);
    for (uint64_t part = 0; part < parts; ++part) {
      runs.push_back({segment.begin + proportion(segment.size(), part, parts),
                      segment.begin + proportion(segment.size(), part + 1, parts)});
    }
  }
  permute(runs, key);
  return runs;
}

}  // namespace

EpochOrder::EpochOrder(const std::vector<Range>& segments, uint64_t window_rows)
    : geometry_{window_rows, 1}, runs_(segments) {}

template <class Parts>
EpochOrder::EpochOrder(Geometry geometry, uint64_t key, const Parts& parts)
    : shuffled_(true),
      geometry_(geometry),
      key_(key),
      runs_(permuted_runs(parts, random_at(key_, kRunOrder))),
      rotation_(random_at(key_, kRotation) % std::max<uint64_t>(runs_.size(), 1)) {}

EpochOrder::EpochOrder(const std::vector<Range>& segments, Geometry geometry, uint64_t seed,
                       uint64_t epoch)
    : EpochOrder(geometry, epoch_key(seed, epoch), segments) {}

EpochOrder::EpochOrder(const std::vector<std::vector<Range>>& files, Geometry geometry,
                       uint64_t seed, uint64_t epoch)
    : EpochOrder(geometry, epoch_key(seed, epoch), files) {}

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
  window.read_streams = deal(window.positions);
  return window;
}

std::vector<std::vector<Range>> EpochOrder::read_streams_for(
    const std::vector<Range>& positions) const {
  const uint64_t size = shuffled_ ? geometry_.window_rows : 1;
  std::vector<std::vector<Range>> read_streams(geometry_.places);
  uint64_t done = 0;
  for (const Range& wanted : positions) {
    const uint64_t begin = std::max(done, wanted.begin / size * size);
    done = std::min(round_up(wanted.end, size), runs_.size());
    const std::vector<std::vector<Stretch>> dealt = deal({begin, done});
    for (size_t read_stream = 0; read_stream < read_streams.size(); ++read_stream) {
      for (const Stretch& stretch : dealt[read_stream])
        read_streams[read_stream].push_back(stretch.rows);
    }
  }
  return read_streams;
}

// Positions are dealt to the read streams in turn.
std::vector<std::vector<Stretch>> EpochOrder::deal(Range positions) const {
  const uint32_t read_streams = geometry_.places;
  const auto dealt = [read_streams](uint64_t count, uint32_t read_stream) {
    return (count + read_streams - 1 - read_stream) / read_streams;
  };
  std::vector<std::vector<Stretch>> stretches(read_streams);
  uint64_t stream_start = rotation_;
  uint32_t filled = 0;
  for (uint32_t read_stream = 0; read_stream < read_streams; ++read_stream) {
    append({stream_start + dealt(positions.begin, read_stream),
            stream_start + dealt(positions.end, read_stream)},
           filled, stretches[read_stream]);
    stream_start += dealt(runs_.size(), read_stream);
  }
  return stretches;
}

void EpochOrder::append(Range offsets, uint32_t& filled, std::vector<Stretch>& read_stream) const {
  while (offsets.size() > 0) {
    Range rows = runs_.from(offsets.begin % runs_.size());
    rows.end = rows.begin + std::min(rows.size(), offsets.size());
    read_stream.push_back({rows, filled});
    filled += static_cast<uint32_t>(rows.size());
    offsets.begin += rows.size();
  }
}

uint64_t EpochOrder::row_at(uint64_t position) const {
  const WindowPlan window = window_for({position, position + 1});
  return window.row_at(
      window.permutation(static_cast<uint32_t>(position - window.positions.begin)));
}

uint64_t WindowPlan::row_at(uint32_t offset) const {
  const auto& read_stream =
      *std::ranges::find_if(read_streams, [offset](const std::vector<Stretch>& stretches) {
        return !stretches.empty() &&
               offset < stretches.back().offset + stretches.back().rows.size();
      });
  const Stretch& stretch =
      *(std::ranges::upper_bound(read_stream, offset, {}, &Stretch::offset) - 1);
  return stretch.rows.begin + (offset - stretch.offset);
}

WindowPlan take_window(const EpochOrder& order, std::deque<Range>& positions) {
  WindowPlan window = order.window_for(positions.front());
  const uint64_t end = window.positions.end;
  while (!positions.empty() && positions.front().end <= end) positions.pop_front();
  if (!positions.empty()) positions.front().begin = std::max(positions.front().begin, end);
  return window;
}

uint64_t augmentation_key(uint64_t seed, uint64_t epoch) {
  return random_at(epoch_key(seed, epoch), kAugmentation);
}

}  // namespace stoker
