#include "plan/share.h"

#include <algorithm>
#include <stdexcept>

#include "base/portable.h"
#include "base/text.h"

namespace stoker {

uint64_t count_steps(uint64_t rows, const Batching& batching) {
  const uint64_t fewest = rows / batching.world_size;
  if (batching.tail == Tail::kDrop) return fewest / batching.batch_size;
  const uint64_t steps = divide_up(divide_up(rows, batching.world_size), batching.batch_size);
  if (batching.tail == Tail::kShort && fewest < steps) {
    throw std::invalid_argument(
        concat(rows, " rows cannot give each of ", batching.world_size,
               " ranks the same number of batches of up to ", batching.batch_size,
               " without an empty one: pass drop_last=True, or pad_last=True with a RowMask"));
  }
  return steps;
}

Share::Share(const RangeSequence& ranges, const Batching& batching, uint32_t rank)
    : ranges_(ranges), batching_(batching), steps_(count_steps(ranges.size(), batching)) {
  const uint64_t ranks = batching.world_size;
  const uint64_t dealt =
      batching.tail == Tail::kDrop ? steps_ * batching.batch_size * ranks : ranges.size();
  const auto start_of = [&](uint64_t r) { return dealt / ranks * r + std::min(r, dealt % ranks); };
  offsets_ = {start_of(rank), start_of(uint64_t{rank} + 1)};

  full_steps_ = offsets_.size() / batching.batch_size;
  // A rank that would have nothing for the last step halves its batch before it.
  const bool runs_out = offsets_.size() % batching.batch_size == 0 && full_steps_ < steps_;
  if (runs_out && full_steps_ > 0 && batching.batch_size > 1) --full_steps_;
}

uint64_t Share::rows_before(uint64_t step) const {
  if (step <= full_steps_) return step * batching_.batch_size;
  if (step >= steps_) return offsets_.size();
  return full_steps_ * batching_.batch_size + divide_up(batching_.batch_size, 2);
}

uint64_t Share::batch_rows(uint64_t step) const {
  if (batching_.tail == Tail::kPad) return batching_.batch_size;
  return rows_before(step + 1) - rows_before(step);
}

uint64_t Share::padding_row_after(uint64_t rows) const {
  return rows > 0 ? offsets_.begin + rows - 1 : 0;
}

Span Share::span_at(uint64_t step, uint64_t row) const {
  const uint64_t first = rows_before(step) + row;
  const uint64_t end = rows_before(std::max(step + 1, full_steps_));
  if (first >= end) {
    return {ranges_.from(padding_row_after(end)).begin, batching_.batch_size - row, true};
  }
  const Range positions = ranges_.from(offsets_.begin + first);
  return {positions.begin, std::min(positions.size(), end - first), false};
}

std::vector<Range> Share::needed_from(uint64_t step) const {
  std::vector<Range> needed;
  if (step >= steps_) return needed;
  Range offsets{offsets_.begin + rows_before(step), offsets_.end};
  if (offsets.size() == 0) {
    offsets.begin = padding_row_after(offsets_.size());
    offsets.end = offsets.begin + 1;
  }
  ranges_.select(offsets, needed);
  return needed;
}

}  // namespace stoker
