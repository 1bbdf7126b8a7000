#include "plan/read_streams.h"

#include <algorithm>

#include "base/random.h"

namespace stoker {
namespace {

// The independent random streams.
enum : uint8_t { kRunOrder, kRotation };

void permute(std::vector<Range>& runs, uint64_t key) {
  for (size_t i = runs.size(); i > 1; --i) std::swap(runs[i - 1], runs[random_at(key, i) % i]);
}

std::vector<Range> runs_of(const std::vector<Range>& segments, bool can_seek) {
  constexpr uint64_t kLongestRun = 1 << 20;
  std::vector<Range> runs;
  runs.reserve(segments.size());
  for (const Range& segment : segments) {
    const uint64_t parts = can_seek ? divide_up(segment.size(), kLongestRun) : 1;
    for (uint64_t part = 0; part < parts; ++part) {
      runs.push_back({segment.begin + proportion(segment.size(), part, parts),
                      segment.begin + proportion(segment.size(), part + 1, parts)});
    }
  }
  return runs;
}

/// The runs, or parts of runs, at `size` offsets of the ring from `start` on.
std::vector<Range> arc_of(const RangeSequence& ring, uint64_t start, uint64_t size) {
  std::vector<Range> runs;
  for (const uint64_t end = start + size; start < end; start += runs.back().size()) {
    const Range run = ring.from(start % ring.size());
    runs.push_back({run.begin, run.begin + std::min(run.size(), end - start)});
  }
  return runs;
}

template <class Arrange>
std::vector<RangeSequence> cut_into_arcs(std::vector<Range> runs, uint32_t count, uint64_t key,
                                         Arrange arrange) {
  const RangeSequence ring(std::move(runs));
  std::vector<RangeSequence> streams;
  uint64_t start = random_at(key, kRotation) % std::max<uint64_t>(ring.size(), 1);
  for (uint32_t stream = 0; stream < count; ++stream) {
    const uint64_t size = dealt(ring.size(), stream, count);
    streams.emplace_back(arrange(arc_of(ring, std::exchange(start, start + size), size), stream));
  }
  return streams;
}

}  // namespace

std::vector<RangeSequence> make_read_streams(const std::vector<Range>& segments, bool can_seek,
                                             uint32_t count, uint64_t key) {
  return cut_into_arcs(
      runs_of(segments, can_seek), count, key, [key](std::vector<Range> runs, uint32_t stream) {
        const uint64_t own_key = random_at(random_at(key, kRunOrder), stream);
        permute(runs, random_at(own_key, kRunOrder));
        const RangeSequence ring(std::move(runs));
        const uint64_t start = random_at(own_key, kRotation) % std::max<uint64_t>(ring.size(), 1);
        return arc_of(ring, start, ring.size());
      });
}

std::vector<RangeSequence> make_version_1_read_streams(const std::vector<Range>& segments,
                                                       bool can_seek, uint32_t count,
                                                       uint64_t key) {
  std::vector<Range> runs = runs_of(segments, can_seek);
  permute(runs, random_at(key, kRunOrder));
  return cut_into_arcs(std::move(runs), count, key,
                       [](std::vector<Range> arc, uint32_t /*stream*/) { return arc; });
}

}  // namespace stoker
