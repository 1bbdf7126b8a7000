#pragma once

#include "base/portable.h"

// What a back end is asked to do to a batch buffer.
namespace stoker {

/// Consecutive entries of a window's vector of row indices.
struct RowSelection {
  STOKER_SHARED uint32_t entry(uint32_t row) const { return first + (is_padding ? 0 : row); }

  uint32_t first = 0;
  uint32_t rows = 0;
  /// Every row is padding, and a copy of the first.
  bool is_padding = false;
};

/// Copies rows from a window into a batch buffer: a block of one or more whole batches.
struct Gather : RowSelection {
  uint32_t window = 0;
  uint32_t buffer_index = 0;  // Tells apart the batch buffers in flight.
  uint32_t buffer_row = 0;
  uint8_t* buffer = nullptr;
  /// The rows that each batch in the buffer has room for. Fewer than the program's only if there is
  /// just one.
  uint32_t batch_rows = 0;
  /// What all the gathers of the batch buffer add up to.
  uint32_t buffer_rows = 0;
  /// Of the window. A GPU's back end sets it.
  bool is_interleaved = false;
};

/// A batch buffer whose rows have all been gathered.
struct BatchBufferJob {
  STOKER_SHARED uint32_t staged_rows() const { return real_rows > 0 ? real_rows : 1; }

  uint32_t buffer_index = 0;
  uint8_t* buffer = nullptr;
  /// Those that have ragged tensors share a batch buffer only if they are full.
  uint32_t batches = 1;
  /// The rows that each batch has room for, that it has, and that are not padding rows.
  uint32_t batch_rows = 0;
  uint32_t rows = 0;
  uint32_t real_rows = 0;
  /// For the first batch's ragged tensors. A batch's are written only if they take between so many
  /// bytes.
  uint8_t* ragged_start = nullptr;
  uint64_t least_bytes = 0;
  uint64_t most_bytes = 0;
};

}  // namespace stoker
