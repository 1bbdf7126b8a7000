#include "plan/position.h"

#include "plan/share.h"

namespace stoker {

Position start_of_epoch(uint64_t epoch, uint64_t rows) {
  Position position{.epoch = epoch, .ranges = {}};
  if (rows > 0) position.ranges.push_back({0, rows});
  return position;
}

Position advance(const Position& from, uint64_t steps, uint64_t rows, const Batching& batching) {
  if (steps == 0) return from;
  const uint64_t left = count_steps(total_size(from.ranges), batching) - from.step;
  if (steps < left) return {from.epoch, from.ranges, from.step + steps};
  Position later = start_of_epoch(from.epoch + 1, rows);
  if (steps > left) {
    const uint64_t epoch_steps = count_steps(rows, batching);
    later.epoch += (steps - left) / epoch_steps;
    later.step = (steps - left) % epoch_steps;
  }
  return later;
}

Position redeal(const Position& position, const Batching& from, const Batching& to) {
  if (from == to || position.step == 0) return position;
  const RangeSequence ranges(position.ranges);
  Position rest{.epoch = position.epoch, .ranges = {}};
  uint64_t dealt = 0;
  for (uint32_t rank = 0; rank < from.world_size; ++rank) {
    const Share share(ranges, from, rank);
    dealt = share.offsets().end;
    ranges.select({share.offsets().begin + share.rows_before(position.step), dealt}, rest.ranges);
  }
  ranges.select({dealt, ranges.size()}, rest.ranges);
  return rest;
}

}  // namespace stoker
