#pragma once

#include <deque>
#include <map>

#include "base/mutex.h"
#include "base/ranges.h"
#include "dataset/selections/selection.h"
#include "plan/row_shuffle.h"
#include "plan/window_plan.h"
#include "stoker/state.h"

namespace stoker {

/// How a dataset's rows lie in their files.
struct Segments {
  /// Ranges that hold its rows, in order, each within one row group or file.
  std::vector<Range> ranges;
  /// Empty if the files can seek. Otherwise those ranges joined, with one for each file.
  std::vector<Range> whole_files{};
  /// A reader goes on through so many unwanted rows, rather than start again after them.
  uint64_t longest_gap = UINT64_MAX;
};

/// The order of one epoch, which is a pure function of the selection, the segments, the geometry
/// and the draw. Thread-safe.
///
/// A uniform order permutes all the places. Otherwise each window takes the next places of every
/// read stream, and permutes those. Each source of a mix is shuffled alone, and fills its own share
/// of the positions.
class EpochOrder {
 public:
  /// How a pipeline takes the order, which does not change it.
  struct Capacity {
    /// At least the geometry's, unless that is uniform.
    uint64_t window_rows = 1;
    /// If they are fewer than the geometry's, each reads several of those.
    uint32_t read_streams = 1;
    /// Whether windows outlast the epoch. With a shuffle there is then just one, of the same rows
    /// in every epoch.
    bool keeps_rows = false;
  };

  /// The host memory that each row of a window takes while the window is planned or in use.
  static uint64_t bytes_per_row(const Selection& selection, const Geometry& geometry,
                                uint64_t window_rows);
  /// Whether a window's vector of row indices may be any but the identity.
  static bool has_indices(const Selection& selection, const Geometry& geometry) {
    return geometry.window_rows > 0 || selection.kind() != Selection::Kind::kSet;
  }

  /// A geometry of no rows stands for the dataset's own order.
  EpochOrder(const Selection& selection, Segments segments, Geometry geometry, Draw draw,
             Capacity capacity);

  /// No other call may be under way.
  void set_epoch(uint64_t epoch);

  bool is_shuffled() const { return geometry_.window_rows > 0; }

  /// The positions of the window that holds `wanted.begin`. Only a shuffled one goes outside
  /// `wanted`.
  Range window_around(Range wanted) const;
  /// For positions that `window_around` gave. It can take a while.
  WindowPlan plan(Range positions) const;

  /// Whether the one window is planned in the dataset's own order, and `shuffles` give its indices.
  bool has_shuffles() const;
  std::vector<RowShuffle> shuffles() const;

  /// For each read stream, the rows that it reads for the windows that hold these positions.
  std::vector<std::vector<Range>> read_streams_for(const std::vector<Range>& positions) const;

  /// The dataset's row at a position.
  uint64_t row_at(uint64_t position) const;

 private:
  /// A selection that is shuffled alone, or else a mix of such.
  struct Node {
    const Selection* selection;
    uint64_t first_row;
    double share;
    std::vector<Node> parts{};
    uint32_t first_stream = 0;
    uint32_t streams = 1;
  };
  /// Places that a read stream gives a window.
  struct Run {
    const Node* node;
    Draw draw;
    Range places;
  };
  using Streams = std::shared_ptr<const std::vector<RangeSequence>>;

  static Node make_node(const Selection& selection, uint64_t first_row, double share);
  void share_out_streams();
  Streams streams_of(const Node& node, const Draw& draw) const;
  void deal(const Node& node, const Draw& draw, Range positions,
            std::vector<std::vector<Run>>& streams) const;

  /// Whether windows are cut at multiples of their size, whatever is wanted.
  bool is_aligned() const;
  WindowPlan plan_streams(Range positions, uint32_t read_streams) const;
  WindowPlan plan_set(Range places, const Permutation& permutation) const;
  WindowPlan plan_list(Range positions) const;
  RowShuffle shuffle_around(uint64_t position) const;
  Permutation permutation_of(Range positions) const;

  const Selection& selection_;
  Segments segments_;
  Geometry geometry_;
  Draw draw_;
  Capacity capacity_;
  Node root_;
  uint32_t streams_ = 0;

  mutable Mutex mutex_;
  /// By a node's first stream, and its own epoch.
  mutable std::map<std::pair<uint32_t, uint64_t>, Streams> kept_ STOKER_GUARDED_BY(mutex_);
};

/// Takes the positions of their first window off some positions, and returns all of that window's.
Range take_window(const EpochOrder& order, std::deque<Range>& positions);

/// With a row's number, it gives that row's random numbers for an epoch.
uint64_t augmentation_key(uint64_t seed, uint64_t epoch);

}  // namespace stoker
