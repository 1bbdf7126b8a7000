#pragma once

#include "formats/cell.h"

namespace stoker {

/// Some rows, picked from a table of cells that lie slot by slot.
struct RowTile {
  static constexpr uint32_t kMostRows = 256;

  const Cell& at(uint32_t slot, uint32_t index) const {
    return cells[slot * stride + picks[index]];
  }
  RowTile row(uint32_t index) const { return {cells, stride, picks + index, places + index, 1}; }

  const Cell* cells;
  uint64_t stride;
  /// For each row, where its cells are in the table, and where it is from.
  const uint32_t* picks;
  const RowPlace* places;
  uint32_t rows;
};

}  // namespace stoker
