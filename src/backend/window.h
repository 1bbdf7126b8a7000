#pragma once

#include <vector>

#include "backend/program.h"

namespace stoker {

/// Where one column lies in a window, as offsets from the window's start.
struct WindowColumn {
  uint64_t values = 0;
  /// A byte for each row, set where it is null. Written and read only if `has_nulls` is set.
  uint64_t nulls = 0;
  uint64_t has_nulls = 0;
};

/// A window holds decoded rows, column by column, in their columns' own types. It starts with a
/// `FaultWord` and the `has_nulls` bytes, then has every column's `nulls`, and then the values.
struct WindowLayout {
  WindowLayout(const Program& program, uint64_t row_capacity) : rows(row_capacity) {
    const uint64_t count = program.sources.size();
    header_bytes = round_up(sizeof(FaultWord) + count, 256);
    // The extra line keeps columns out of each other's cache sets.
    const auto plane = [&](uint64_t size) { return round_up(rows * size, 64) + 64; };
    bytes = flag_bytes = header_bytes + count * plane(1);
    for (uint64_t i = 0; i < count; ++i) {
      columns.push_back({bytes, header_bytes + i * plane(1), sizeof(FaultWord) + i});
      bytes += plane(size_of(program.sources[i].dtype));
    }
    bytes = round_up(bytes, 256);
  }

  uint64_t rows;
  std::vector<WindowColumn> columns;
  uint64_t header_bytes = 0;
  uint64_t flag_bytes = 0;
  uint64_t bytes = 0;
};

}  // namespace stoker
