#pragma once

#include <cstdint>
#include <vector>

#include "base/ranges.h"
#include "stoker/state.h"

namespace stoker {

/// Rows that follow each other both in a rank's batches and in the epoch's order.
struct Span {
  uint64_t position = 0;
  uint64_t rows = 0;
  /// Padding: every row is a copy of the one at `position`.
  bool is_padding = false;
};

/// The steps that every rank takes over `rows`. Throws if ranks cannot all take as many.
uint64_t count_steps(uint64_t rows, const Batching& batching);

/// One rank's part of some ranges of an epoch's order, and how it falls into batches.
class Share {
 public:
  Share(const RangeSequence& ranges, const Batching& batching, uint32_t rank);

  uint64_t steps() const { return steps_; }
  /// The leading steps that hold `batch_size` real rows.
  uint64_t full_steps() const { return full_steps_; }
  /// The rows of a step's batch, padding rows included.
  uint64_t batch_rows(uint64_t step) const;
  /// The real rows in the steps before `step`.
  uint64_t rows_before(uint64_t step) const;

  /// The longest span that starts at `row` of the batch of `step`. It may go on into later steps,
  /// if they are full.
  Span span_at(uint64_t step, uint64_t row) const;

  /// The positions that must be read for the steps from `step` on, in order.
  std::vector<Range> needed_from(uint64_t step) const;

  /// Where the rank's rows lie in `ranges`.
  Range offsets() const { return offsets_; }

 private:
  /// The offset of the row that pads a batch which ends after `rows` real rows of the share.
  uint64_t padding_row_after(uint64_t rows) const;

  const RangeSequence& ranges_;
  Batching batching_;
  uint64_t steps_;
  uint64_t full_steps_ = 0;
  Range offsets_;
};

}  // namespace stoker
