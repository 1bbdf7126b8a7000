#pragma once

#include "device/cpu/copy_lists.h"

#include "base/arena.h"
#include "loader/records/values/row_tile.h"

namespace stoker {

/// Holds a window's rows on the host: a table of handles, which a `RowSource` defines, and a heap
/// for what they point to. Feeds may fill it at once.
class RowWindow {
 public:
  static uint64_t footprint(uint64_t table_bytes, uint64_t room) {
    return round_up(table_bytes + room + cpu::kListOverread, 256);
  }

  /// `memory` has the `footprint`.
  RowWindow(uint64_t table_bytes, uint64_t room, uint8_t* memory)
      : table_(memory), heap_(Room::kWindow, {memory + table_bytes, room}) {}

  void clear() { heap_.clear(); }
  Arena& heap() { return heap_; }
  template <class Handle>
  Handle* table() const {
    return reinterpret_cast<Handle*>(table_);
  }

 private:
  uint8_t* table_;
  Arena heap_;
};

}  // namespace stoker
