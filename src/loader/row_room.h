#pragma once

#include <functional>
#include <memory>

#include "base/arena.h"
#include "loader/census.h"
#include "loader/records/values/record_program.h"

namespace stoker {

/// What metadata shows of rows that differ in size. Sizes are in bytes.
struct RowSpread {
  /// For a table, whose metadata gives only means.
  void set_mean(uint64_t bytes, uint64_t rows) {
    mean = bytes;
    total = bytes * rows;
    large = std::min(4 * mean, 16 * kMiB) + 32 * kKiB;
  }

  /// What a row takes of a window's heap.
  uint64_t mean = 1;
  uint64_t large = 0;
  uint64_t total = 0;
  /// If so, no row is larger than `large`, and `total` is exact.
  bool is_bounded = false;
  /// One for each slot.
  std::vector<ColumnExtent> extents;
};

/// Why a budget is being settled: on metadata alone, the same but with leave to read a table's
/// rows, or because reading ran short.
enum class Occasion : uint8_t { kEstimate, kStart, kOutgrown };

/// The room for such rows in a window and a batch: what metadata suggests, or running has since
/// shown.
struct RowRoom {
  RowRoom() = default;
  RowRoom(const RecordProgram& program, const RowSpread& spread);

  uint64_t heap_bytes(uint64_t rows, const RowSpread& spread) const {
    return std::min(rows * window_bytes_per_row, spread.total / 2 * 3) + window_slack;
  }

  /// For a shortfall of a batch's lists, or of a window's heap of `heap` bytes.
  void enlarge(const RoomShortfall& shortfall, const RecordProgram& program,
               const RowSpread& spread, uint64_t heap);
  /// For a table of so many rows, once growing no longer fits: the rooms to try in turn. The last
  /// should be enough for all of it.
  std::vector<RowRoom> last_resorts(const RecordProgram& program, const RowSpread& spread,
                                    uint64_t rows, Occasion occasion,
                                    const std::function<Census()>& take_census) const;
  /// Makes it enough, by its census, for any batch, and for a window of `rows` that take `heap`.
  void fit(const RecordProgram& program, const RowSpread& spread, const Geometry& geometry,
           uint64_t rows, uint64_t heap);

  uint64_t window_bytes_per_row = 0;
  /// What a window has beside its rows' mean, for large ones.
  uint64_t window_slack = 0;
  uint64_t list_room = 0;
  /// Once a budget has proved tight. Windows then stay at their smallest.
  std::shared_ptr<const Census> census;

 private:
  void make_ample(const RecordProgram& program, const RowSpread& spread, uint64_t rows,
                  bool is_outgrown);
};

/// A kept batch must not pin much more than its size, so ragged tensors that may be large lie in an
/// annex to their slab. This is the most that it takes; 0 if there is none.
inline uint64_t annex_for(uint64_t list_room, uint64_t granularity) {
  return list_room > kMiB ? round_up(list_room, granularity) : 0;
}

}  // namespace stoker
