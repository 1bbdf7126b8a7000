#include "loader/tables/dispatcher.h"

#include <algorithm>
#include <numeric>

namespace stoker {

Dispatcher::Dispatcher(const Layout& layout, const EpochOrder& order, const Share& share,
                       uint64_t first_step, const Program& program, uint64_t rows_in_gather,
                       LaneReader& reader, SlabStore& store)
    : layout_(layout),
      order_(order),
      share_(share),
      program_(program),
      rows_in_gather_(rows_in_gather),
      reader_(reader),
      store_(store),
      cursor_windows_(reader.cursors()),
      step_(first_step) {
  std::ranges::copy(share.needed_from(first_step), std::back_inserter(unplanned_));
}

std::optional<Task> Dispatcher::next() {
  if (auto task = next_gather()) return task;
  if (auto task = next_window()) return task;
  return next_decode();
}

std::optional<Task> Dispatcher::next_window() {
  // Bundles are small enough to share out evenly, and large enough to be worth an upload.
  constexpr uint64_t kSmallestBundle = 32 * kKiB;
  constexpr uint64_t kLargestBundle = 768 * kKiB;
  if (unplanned_.empty() || windows_.size() == layout_.shape.windows) return std::nullopt;

  WindowWork& window = windows_.emplace_back();
  window.number = windows_planned_++;
  window.buffer = static_cast<uint32_t>(window.number % layout_.shape.windows);
  window.plan = take_window(order_, unplanned_);
  window.costs = reader_.estimate(window.plan, window.number);
  const uint64_t total = std::reduce(window.costs.begin(), window.costs.end());
  // Bytes say less about what lists will cost, so their bundles are smaller.
  const uint64_t bundles = uint64_t{layout_.shape.workers} * (layout_.shape.heap_bytes > 0 ? 4 : 2);
  window.bundle_cost = std::clamp(total / bundles, kSmallestBundle, kLargestBundle);
  window.cursors_left = reader_.cursors();
  window.waiting.resize(reader_.cursors());
  std::iota(window.waiting.begin(), window.waiting.end(), 0);
  // Large dictionaries go first, or the window would wait for them at its end.
  std::stable_partition(window.waiting.begin(), window.waiting.end(), [&](uint32_t cursor) {
    return !layout_.shape.whole_columns && window.costs[cursor] >= window.bundle_cost;
  });
  return Task{Task::Kind::kOpenWindow, &window};
}

std::optional<Task> Dispatcher::next_decode() {
  for (WindowWork& window : windows_) {
    if (window.failure) break;
    if (!window.is_open) continue;
    Task task{Task::Kind::kDecode, &window};
    uint64_t cost = 0;
    std::erase_if(window.waiting, [&](uint32_t cursor) {
      // A column's cursors are consecutive, and taken together they are always ready together.
      const bool may_stop =
          !layout_.shape.whole_columns || task.cursors.size() % layout_.lanes == 0;
      if ((cost >= window.bundle_cost && may_stop) || cursor_windows_[cursor] != window.number)
        return false;
      cost += window.costs[cursor];
      task.cursors.push_back(cursor);
      return true;
    });
    if (!task.cursors.empty()) return task;
  }
  return std::nullopt;
}

WindowWork* Dispatcher::current_window() {
  if (step_ == share_.steps()) return nullptr;
  const uint64_t position = share_.span_at(step_, row_).position;
  for (WindowWork& window : windows_) {
    if (position < window.plan.positions.end) return &window;
  }
  return nullptr;
}

SlabWork* Dispatcher::slab_to_fill() {
  if (!slabs_.empty() && !slabs_.back().is_assigned) return &slabs_.back();
  // A kept batch must not pin much more than its size, so a short one may get a slab of its own.
  const uint64_t rows = share_.batch_rows(step_);
  const uint64_t bytes = round_up(
      std::max<uint64_t>(program_.dense_bytes(rows) + layout_.slab_list_bytes, 1), 2 * kMiB);
  const bool shares_short =
      layout_.slab_batches > 1 && layout_.slab_bytes <= kMostPinnedBeyondBatch;
  const bool is_full = step_ < share_.full_steps();
  const bool is_short = !shares_short && !is_full && bytes < layout_.slab_bytes;
  const uint64_t end = shares_short ? share_.steps() : is_full ? share_.full_steps() : step_ + 1;
  std::optional<Block> block = store_.acquire(is_short ? bytes : layout_.slab_bytes);
  if (!block) return nullptr;
  return &slabs_.emplace_back(SlabWork{
      std::move(*block), static_cast<uint32_t>(slabs_begun_++ % layout_.shape.slabs), step_,
      std::min(layout_.slab_batches, end - step_), is_short ? rows : program_.batch_rows});
}

std::optional<Task> Dispatcher::next_gather() {
  WindowWork* const window = current_window();
  if (window == nullptr || window->cursors_left > 0) return std::nullopt;
  SlabWork* const slab = slab_to_fill();
  if (slab == nullptr) return std::nullopt;

  const Span span = share_.span_at(step_, row_);
  const uint64_t slab_row = (step_ - slab->first_step) * program_.batch_rows + row_;
  uint64_t rows =
      std::min({span.rows, slab->batches * program_.batch_rows - slab_row, rows_in_gather_});
  if (!span.stand_in) rows = std::min(rows, window->plan.positions.end - span.position);

  row_ += rows;
  if (step_ < share_.full_steps()) {
    step_ += row_ / program_.batch_rows;
    row_ %= program_.batch_rows;
  } else if (row_ == share_.batch_rows(step_)) {
    ++step_;
    row_ = 0;
  }
  slab->is_assigned = step_ == slab->first_step + slab->batches;
  ++slab->gathers_running;
  ++window->gathers_running;
  const Gather gather{window->buffer,
                      static_cast<uint32_t>(span.position - window->plan.positions.begin),
                      static_cast<uint32_t>(rows),
                      span.stand_in,
                      window->plan.permutation,
                      slab->slot,
                      static_cast<uint32_t>(slab_row),
                      slab->block.data(),
                      static_cast<uint32_t>(slab->batch_rows),
                      static_cast<uint32_t>(slab_rows(*slab))};
  return Task{Task::Kind::kGather, window, slab, {}, gather};
}

uint64_t Dispatcher::slab_rows(const SlabWork& slab) const {
  const uint64_t end = slab.first_step + slab.batches;
  const uint64_t full_end = std::clamp(share_.full_steps(), slab.first_step, end);
  uint64_t rows = (full_end - slab.first_step) * program_.batch_rows;
  for (uint64_t step = full_end; step < end; ++step) rows += share_.batch_rows(step);
  return rows;
}

void Dispatcher::retire_windows() {
  const WindowWork* const current = current_window();
  while (!windows_.empty() && &windows_.front() != current &&
         windows_.front().gathers_running == 0) {
    windows_.pop_front();
  }
}

std::optional<Task> Dispatcher::complete(const Task& task) {
  switch (task.kind) {
    case Task::Kind::kOpenWindow:
      task.window->is_open = true;
      break;
    case Task::Kind::kDecode:
      for (const uint32_t cursor : task.cursors) ++cursor_windows_[cursor];
      task.window->cursors_left -= static_cast<uint32_t>(task.cursors.size());
      break;
    case Task::Kind::kGather:
      --task.window->gathers_running;
      retire_windows();
      if (--task.slab->gathers_running == 0 && task.slab->is_assigned) {
        return Task{Task::Kind::kFinishSlab, nullptr, task.slab};
      }
      break;
    case Task::Kind::kFinishSlab:
      task.slab->is_finished = true;
  }
  return std::nullopt;
}

void Dispatcher::fail(const Task& task, const std::exception_ptr& failure) {
  if (task.kind == Task::Kind::kFinishSlab) {
    task.slab->failure = failure;
    task.slab->is_finished = true;
  } else if (!task.window->failure) {
    task.window->failure = failure;
  }
}

std::exception_ptr Dispatcher::obstacle() {
  if (!slabs_.empty() && slabs_.front().is_assigned) return nullptr;
  const WindowWork* const window = current_window();
  return window != nullptr ? window->failure : nullptr;
}

}  // namespace stoker
