#pragma once

#include <deque>

#include "loader/feeders/entry_decoder.h"
#include "loader/tables/budget.h"
#include "plan/order.h"

namespace stoker {

/// Reads windows' rows from the files, with a cursor for each stripe of each column of each lane.
/// Different cursors may be used at once.
class LaneReader {
 public:
  /// `arena` is the block that `layout` describes.
  LaneReader(const Workload& workload, const Layout& layout, const WindowLayout& window,
             uint8_t* arena, parquet::PageIndex& index, Ledger& ledger, RemoteReading* remote);

  uint32_t cursors() const { return static_cast<uint32_t>(cursors_.size()); }

  /// For each cursor, about how many bytes its part of a window takes to read. To be called for
  /// each window in turn.
  std::vector<uint64_t> estimate(const WindowPlan& plan, uint64_t number);

  void open_window(uint32_t window) { heaps_[window].clear(); }
  /// The window with this `number` goes into the buffer `window`.
  void read(uint32_t cursor, const WindowPlan& plan, uint64_t number, uint32_t window,
            parquet::Workspace& workspace, EntryDecoder& decoder, BackendWorker& worker);

 private:
  struct Cursor {
    /// Calls `take` with each stretch of its stripe, if the window is of its turn.
    template <class Take>
    void for_each_stretch(const WindowPlan& plan, uint64_t number, const Layout::Column& column,
                          Take take) const;

    uint32_t source;
    uint32_t lane;
    uint32_t stripe;
    uint32_t turn;
    /// Null for the row numbers.
    std::unique_ptr<TableCursor> pages;
    uint8_t* dictionary;
    uint64_t last_upload = 0;
    Range estimated_group{};
    uint64_t estimated_end = 0;
  };

  const Workload& workload_;
  const Layout& layout_;
  const uint8_t* windows_;
  uint64_t window_bytes_;
  CursorContext context_;
  std::vector<Cursor> cursors_;
  std::deque<Arena> heaps_;
};

}  // namespace stoker
