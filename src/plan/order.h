#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "base/random.h"
#include "base/ranges.h"
#include "stoker/state.h"

namespace stoker {

/// Consecutive rows of one row group or record file, and where they go in a window before it is
/// permuted.
struct Stretch {
  Range rows;
  uint32_t offset = 0;
};

/// Consecutive positions of an epoch's order, and the rows that fill them.
struct WindowPlan {
  Range positions;
  /// Position `positions.begin + i` takes the row at offset `permutation(i)`.
  Permutation permutation;
  /// For each read stream, what it adds.
  std::vector<std::vector<Stretch>> read_streams;

  /// The row at `offset`, before the window is permuted.
  uint64_t row_at(uint32_t offset) const;
};

/// The order of one epoch: a pure function of its arguments.
///
/// To shuffle, the segments are cut into runs, which are permuted, laid end to end in a ring, and
/// divided from a random point into `places` equal read streams. Each window takes the next rows of
/// every stream and permutes them. A stream is thus read from front to back, by one cursor a
/// column.
class EpochOrder {
 public:
  static constexpr uint64_t kLongestRun = 1 << 20;

  /// The dataset's own order, in windows of at most `window_rows`.
  EpochOrder(const std::vector<Range>& segments, uint64_t window_rows);
  EpochOrder(const std::vector<Range>& segments, Geometry geometry, uint64_t seed, uint64_t epoch);

  /// For files that cannot seek: each file's segments stay whole, together and in order.
  EpochOrder(const std::vector<std::vector<Range>>& files, Geometry geometry, uint64_t seed,
             uint64_t epoch);

  bool is_shuffled() const { return shuffled_; }

  /// The window that holds `wanted.begin`. Only a shuffled one goes outside `wanted`.
  WindowPlan window_for(Range wanted) const;

  /// For each read stream, the rows that it reads for the windows that hold these positions.
  std::vector<std::vector<Range>> read_streams_for(const std::vector<Range>& positions) const;

  /// The dataset's row at a position.
  uint64_t row_at(uint64_t position) const;

 private:
  template <class Parts>
  EpochOrder(Geometry geometry, uint64_t key, const Parts& parts);

  std::vector<std::vector<Stretch>> deal(Range positions) const;
  void append(Range offsets, uint32_t& filled, std::vector<Stretch>& read_stream) const;

  bool shuffled_ = false;
  Geometry geometry_;
  uint64_t key_ = 0;
  RangeSequence runs_;
  uint64_t rotation_ = 0;
};

/// Plans the window for the first of some positions, and takes off those that it holds.
WindowPlan take_window(const EpochOrder& order, std::deque<Range>& positions);

/// With a row's number, it gives that row's random numbers for an epoch.
uint64_t augmentation_key(uint64_t seed, uint64_t epoch);

}  // namespace stoker
