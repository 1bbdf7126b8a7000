#pragma once

#include "device/cpu/kernels.h"

namespace stoker::cpu {

/// One thread's memory for a whole column of a window, as it is before it is permuted. It stays in
/// that core's cache, so picking rows from it is quicker than scattering them over the window.
class ColumnBuffer {
 public:
  static uint64_t bytes(const Program& program, uint64_t window_rows);

  ColumnBuffer(uint8_t* memory, uint64_t window_rows);

  /// Where the page slice is to be decoded. A column's slices must not be mixed with another's.
  DecodeJob place(const PageSlice& slice, const DecodeTarget& target);
  /// Takes a copy of a full window's column.
  void copy_from(const uint8_t* window, const WindowColumn& column, uint32_t size, uint32_t rows);
  uint32_t rows() const { return rows_; }
  /// Row `i` of the column becomes row `order[i]` of the buffer, which is then empty.
  void move_to(uint8_t* window, const WindowColumn& column, uint32_t size, const uint32_t* order,
               const Kernels& kernels);

 private:
  uint8_t* nulls_;
  uint8_t* values_;
  uint32_t window_ = 0;
  uint32_t column_ = 0;
  uint32_t rows_ = 0;
  bool has_nulls_ = false;
};

}  // namespace stoker::cpu
