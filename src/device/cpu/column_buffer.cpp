#include "device/cpu/column_buffer.h"

#include <algorithm>
#include <utility>

namespace stoker::cpu {

uint64_t ColumnBuffer::bytes(const Program& program, uint64_t window_rows) {
  uint32_t widest = 0;
  for (const ColumnPlan& column : program.columns) {
    if (!column.is_list) widest = std::max(widest, column.row_size());
  }
  return (1 + widest) * round_up(window_rows, 64);
}

ColumnBuffer::ColumnBuffer(uint8_t* memory, uint64_t window_rows)
    : nulls_(memory), values_(memory + round_up(window_rows, 64)) {}

DecodeJob ColumnBuffer::place(const PageSlice& slice, const DecodeTarget& target) {
  // A column that failed is left unfinished.
  if (target.window != window_ || target.column != column_) rows_ = 0;
  window_ = target.window;
  column_ = target.column;
  if (rows_ == 0) has_nulls_ = false;
  if (slice.count < slice.rows && !std::exchange(has_nulls_, true)) std::fill(nulls_, values_, 0);
  rows_ += slice.rows;
  return {slice, target.dictionary, values_ + uint64_t{target.offset} * slice.format.size,
          nulls_ + target.offset, nullptr};
}

void ColumnBuffer::copy_from(const uint8_t* window, const WindowColumn& column, uint32_t size,
                             uint32_t rows) {
  rows_ = rows;
  has_nulls_ = window[column.has_nulls] != 0;
  std::copy_n(window + column.values, uint64_t{rows} * size, values_);
  if (has_nulls_) std::copy_n(window + column.nulls, rows, nulls_);
}

void ColumnBuffer::move_to(uint8_t* window, const WindowColumn& column, uint32_t size,
                           const uint32_t* order, const Kernels& kernels) {
  kernels.pick(values_, size, order, rows_, window + column.values);
  if (has_nulls_) {
    kernels.pick(nulls_, 1, order, rows_, window + column.nulls);
    window[column.has_nulls] = 1;
  }
  rows_ = 0;
}

}  // namespace stoker::cpu
