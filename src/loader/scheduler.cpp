#include "loader/scheduler.h"

#include <algorithm>

namespace stoker {

using Kind = Task::Kind;

Scheduler::Scheduler(const Program& program, const Layout& layout, const Share& share,
                     uint64_t first_step, WindowQueue windows)
    : program_(program),
      layout_(layout),
      share_(share),
      windows_(std::move(windows)),
      step_(first_step) {}

// Work nearest the caller comes first. But gathering from the host can keep every thread busy, and
// a cursor can use only one, so that would leave the next window to be filled with the others idle.
std::optional<Task> Scheduler::next(SlabStore& store) {
  if (has_failed_) return std::nullopt;
  const bool reads_first = layout_.host_table_bytes > 0;
  std::optional<Task> task = reads_first ? next_reading() : next_gather(store);
  if (task) return task;
  return reads_first ? next_gather(store) : next_reading();
}

std::optional<Task> Scheduler::next_reading() {
  Task task{Kind::kOpenWindow, windows_.next_to_open()};
  if (task.window != nullptr) return task;
  task.kind = Kind::kFill;
  task.window = windows_.next_to_fill(task.cursors);
  return task.window != nullptr ? std::optional(std::move(task)) : std::nullopt;
}

uint64_t Scheduler::position() const {
  return step_ < share_.steps() ? share_.span_at(step_, row_).position : UINT64_MAX;
}

std::optional<Task> Scheduler::next_gather(SlabStore& store) {
  WindowWork* const window = windows_.holding(position());
  if (window == nullptr || !window->is_full()) return std::nullopt;
  if (slabs_.empty() || slabs_.back().is_assigned) {
    std::optional<Block> block = store.acquire();
    if (!block) return store.begin_adding() ? std::optional(Task{Kind::kAddSlab}) : std::nullopt;
    SlabWork& slab = slabs_.emplace_back(plan_slab(std::move(*block)));
    if (slab.wanted_bytes > 0) {
      ++slab.tasks_running;
      return Task{Kind::kExchangeSlab, nullptr, &slab};
    }
  }
  if (slabs_.back().wanted_bytes > 0) return std::nullopt;
  return assign_rows(*window, slabs_.back());
}

SlabWork Scheduler::plan_slab(Block block) {
  const BackendShape& shape = layout_.shape;
  const uint64_t rows = share_.batch_rows(step_);
  const bool is_full = step_ < share_.full_steps();
  // A kept batch must not pin much more than its size, so a short one may get a slab of its own.
  const uint64_t bytes =
      round_up(std::max<uint64_t>(program_.dense_bytes(rows) + shape.list_room, 1), 2 * kMiB);
  const bool shares_short = shape.slab_batches > 1 && program_.keys.empty() &&
                            layout_.slab_bytes <= kMostPinnedBeyondBatch;
  const bool is_short = !shares_short && !is_full && bytes < layout_.slab_bytes;
  const uint64_t last = shares_short ? share_.steps() : is_full ? share_.full_steps() : step_ + 1;
  const uint64_t end = std::min(last, step_ + shape.slab_batches);

  SlabWork slab{std::move(block), step_};
  slab.job = {static_cast<uint32_t>(slabs_begun_++ % shape.slabs),
              nullptr,
              static_cast<uint32_t>(end - step_),
              static_cast<uint32_t>(is_short ? rows : program_.batch_rows),
              static_cast<uint32_t>(rows),
              static_cast<uint32_t>(share_.rows_before(step_ + 1) - share_.rows_before(step_))};
  const uint64_t full_end = std::clamp(share_.full_steps(), step_, end);
  slab.rows = static_cast<uint32_t>((full_end - step_) * program_.batch_rows);
  for (uint64_t step = full_end; step < end; ++step) slab.rows += share_.batch_rows(step);
  // One from another pipeline may bring too large an annex.
  if (slab.block.annex && slab.block.annex_bytes > layout_.annex_bytes)
    slab.wanted_bytes = layout_.slab_bytes;
  if (is_short) slab.wanted_bytes = bytes;
  return slab;
}

Task Scheduler::assign_rows(WindowWork& window, SlabWork& slab) {
  const Span span = share_.span_at(step_, row_);
  const uint64_t slab_row = (step_ - slab.first_step) * program_.batch_rows + row_;
  uint64_t rows =
      std::min({span.rows, slab.job.batches * program_.batch_rows - slab_row, layout_.task_rows});
  if (!span.stand_in) rows = std::min(rows, window.plan.positions.end - span.position);
  row_ += rows;
  if (step_ < share_.full_steps()) {
    step_ += row_ / program_.batch_rows;
    row_ %= program_.batch_rows;
  } else if (row_ == share_.batch_rows(step_)) {
    ++step_;
    row_ = 0;
  }
  slab.is_assigned = step_ == slab.first_step + slab.job.batches;
  ++slab.tasks_running;
  ++window.users;
  const RowSelection selection{static_cast<uint32_t>(span.position - window.plan.positions.begin),
                               static_cast<uint32_t>(rows), span.stand_in};
  return {Kind::kGather, &window, &slab, {}, selection, static_cast<uint32_t>(slab_row)};
}

std::optional<Task> Scheduler::complete(Task task, SlabStore& store) {
  if (task.kind == Kind::kAddSlab) {
    if (!store.end_adding(std::move(task.added))) lack_of_memory_ = task.failure;
    return std::nullopt;
  }
  if (task.slab == nullptr) {
    WindowWork& window = *task.window;
    if (task.failure) {
      if (!window.failure) window.failure = task.failure;
    } else if (task.kind == Kind::kOpenWindow) {
      window.is_open = true;
    } else {
      windows_.note_filled(window, task.cursors);
    }
    return std::nullopt;
  }

  SlabWork& slab = *task.slab;
  // All that comes before a gather has been given out, so nothing more need be.
  if (task.failure && (!slab.failure || task.slab_row < slab.failed_row)) {
    slab.failure = task.failure;
    slab.failed_row = task.slab_row;
    has_failed_ = true;
  }
  slab.skipped.merge(task.skipped);
  slab.wanted_bytes = 0;
  if (task.kind == Kind::kGather) {
    --task.window->users;
    windows_.retire_before(position());
  }
  if (--slab.tasks_running > 0 || !slab.is_assigned || slab.failure) return std::nullopt;
  slab.is_finished = task.kind == Kind::kFinishSlab;
  if (slab.is_finished) return std::nullopt;
  ++slab.tasks_running;
  return Task{Kind::kFinishSlab, nullptr, &slab};
}

std::exception_ptr Scheduler::obstacle() {
  if (!slabs_.empty()) {
    const SlabWork& front = slabs_.front();
    if (front.tasks_running > 0) return nullptr;
    if (front.failure || front.is_assigned) return front.failure;
  }
  const WindowWork* const window = windows_.holding(position());
  return window != nullptr && window->failure ? window->failure : lack_of_memory_;
}

}  // namespace stoker
