#include "plan/progress.h"

#include <stdexcept>

#include "base/text.h"
#include "plan/position.h"
#include "plan/share.h"

namespace stoker {

Progress::Progress(uint64_t rows, const Batching& batching, bool repeat)
    : rows_(rows),
      batching_(batching),
      repeat_(repeat),
      epoch_steps_(count_steps(rows, batching)),
      start_(start_of_epoch(0, rows)) {}

bool Progress::has_batch(const Position& position) const {
  return position.step < count_steps(total_size(position.ranges), batching_);
}

Position Progress::start() const {
  // After a resize, `drop_last` may leave nothing of the epoch.
  const bool rolls_over = repeat_ && !has_batch(start_) && has_batch(start_of_epoch(0, rows_));
  return rolls_over ? start_of_epoch(start_.epoch + 1, rows_) : start_;
}

Position Progress::shown(uint64_t rewind) const {
  const uint64_t delivered = shows_pass_ ? delivered_ : 0;
  if (rewind > delivered) {
    throw std::invalid_argument(concat("cannot rewind ", rewind,
                                       " batches: the latest iterator has delivered ", delivered));
  }
  return shows_pass_ ? advance(origin_, delivered - rewind, rows_, batching_) : start_;
}

void Progress::begin_pass() {
  upcoming_ = origin_ = start();
  origin_steps_ = count_steps(total_size(origin_.ranges), batching_);
  delivered_ = 0;
  pass_moves_start_ = shows_pass_ = true;
}

bool Progress::pass_has_more() const {
  return origin_.step + (repeat_ ? 0 : delivered_) < origin_steps_;
}

void Progress::count_batch() {
  const uint64_t epoch = upcoming_.epoch;
  if (upcoming_.step + 1 < (epoch == origin_.epoch ? origin_steps_ : epoch_steps_)) {
    ++upcoming_.step;
  } else {
    upcoming_ = start_of_epoch(epoch + 1, rows_);
  }
  shows_pass_ = true;
  // One batch is only a look.
  if (++delivered_ >= 2 && pass_moves_start_ && start_.epoch <= epoch) {
    start_ = start_of_epoch(epoch + 1, rows_);
  }
}

void Progress::end_pass() {
  if (pass_moves_start_) start_ = start_of_epoch(origin_.epoch + 1, rows_);
  if (delivered_ == 0) shows_pass_ = false;
}

void Progress::set_epoch(uint64_t epoch) {
  if (start_.epoch != epoch) start_ = start_of_epoch(epoch, rows_);
  pass_moves_start_ = shows_pass_ = false;
}

void Progress::load(const Position& position, const Batching& batching) {
  constexpr uint32_t kMostRanks = 1 << 24;
  if (batching.batch_size == 0 || batching.world_size == 0 || batching.world_size > kMostRanks ||
      !are_ordered_within(position.ranges, rows_) ||
      (position.step > 0 && position.step >= count_steps(total_size(position.ranges), batching))) {
    throw std::invalid_argument("the state is damaged: its position is not in this dataset");
  }
  const Position redealt = redeal(position, batching, batching_);
  count_steps(total_size(redealt.ranges), batching_);
  start_ = redealt;
  pass_moves_start_ = shows_pass_ = false;
}

}  // namespace stoker
