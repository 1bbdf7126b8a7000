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
std::optional<Task> Scheduler::next(BatchBufferStore& store) {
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
  return step_ < end_step_ ? share_.span_at(step_, row_).position : UINT64_MAX;
}

std::optional<Task> Scheduler::next_gather(BatchBufferStore& store) {
  WindowWork* const window = windows_.holding(position());
  if (window == nullptr || !window->is_full()) return std::nullopt;
  if (batch_buffers_.empty() || batch_buffers_.back().is_assigned) {
    std::optional<Block> block = store.acquire();
    if (!block)
      return store.begin_adding() ? std::optional(Task{Kind::kAddBatchBuffer}) : std::nullopt;
    BatchBufferWork& buffer = batch_buffers_.emplace_back(plan_batch_buffer(std::move(*block)));
    if (buffer.wanted_bytes > 0) {
      ++buffer.tasks_running;
      return Task{Kind::kExchangeBatchBuffer, nullptr, &buffer};
    }
  }
  if (batch_buffers_.back().wanted_bytes > 0) return std::nullopt;
  return assign_rows(*window, batch_buffers_.back());
}

BatchBufferWork Scheduler::plan_batch_buffer(Block block) {
  const BackendShape& shape = layout_.shape;
  const uint64_t rows = share_.batch_rows(step_);
  const bool is_full = step_ < share_.full_steps();
  // A kept batch must not pin much more than its size, so a short one may get a batch buffer of its
  // own. Epochs of kept rows are too quick to allocate for that.
  const uint64_t bytes =
      round_up(std::max<uint64_t>(program_.dense_bytes(rows) + shape.list_capacity, 1), 2 * kMiB);
  const bool shares_short = shape.batches_per_buffer > 1 && program_.keys.empty() &&
                            layout_.batch_buffer_bytes <= kMostPinnedBeyondBatch;
  const bool is_short =
      !shares_short && !is_full && !has_restarted_ && bytes < layout_.batch_buffer_bytes;
  const uint64_t last = shares_short ? share_.steps() : is_full ? share_.full_steps() : step_ + 1;
  const uint64_t end = std::min(last, step_ + shape.batches_per_buffer);

  BatchBufferWork buffer{std::move(block), step_};
  buffer.job = {static_cast<uint32_t>(batch_buffers_begun_++ % shape.batch_buffers),
                nullptr,
                static_cast<uint32_t>(end - step_),
                static_cast<uint32_t>(is_short ? rows : program_.batch_rows),
                static_cast<uint32_t>(rows),
                static_cast<uint32_t>(share_.rows_before(step_ + 1) - share_.rows_before(step_))};
  const uint64_t full_end = std::clamp(share_.full_steps(), step_, end);
  buffer.rows = static_cast<uint32_t>((full_end - step_) * program_.batch_rows);
  for (uint64_t step = full_end; step < end; ++step) buffer.rows += share_.batch_rows(step);
  // One from another pipeline may bring too large a variable-length buffer.
  if (buffer.block.varlen_buffer && buffer.block.varlen_bytes > layout_.varlen_bytes)
    buffer.wanted_bytes = layout_.batch_buffer_bytes;
  if (is_short) buffer.wanted_bytes = bytes;
  return buffer;
}

Task Scheduler::assign_rows(WindowWork& window, BatchBufferWork& buffer) {
  const Span span = share_.span_at(step_, row_);
  const uint64_t buffer_row = (step_ - buffer.first_step) * program_.batch_rows + row_;
  uint64_t rows = std::min(
      {span.rows, buffer.job.batches * program_.batch_rows - buffer_row, layout_.task_rows});
  if (!span.is_padding) rows = std::min(rows, window.positions.end - span.position);
  row_ += rows;
  if (step_ < share_.full_steps()) {
    step_ += row_ / program_.batch_rows;
    row_ %= program_.batch_rows;
  } else if (row_ == share_.batch_rows(step_)) {
    ++step_;
    row_ = 0;
  }
  buffer.is_assigned = step_ == buffer.first_step + buffer.job.batches;
  ++buffer.tasks_running;
  ++window.users;
  const RowSelection selection{static_cast<uint32_t>(span.position - window.positions.begin),
                               static_cast<uint32_t>(rows), span.is_padding};
  return {Kind::kGather, &window, &buffer, {}, selection, static_cast<uint32_t>(buffer_row)};
}

std::optional<Task> Scheduler::complete(Task task, BatchBufferStore& store) {
  if (task.kind == Kind::kAddBatchBuffer) {
    if (!store.end_adding(std::move(task.added))) lack_of_memory_ = task.failure;
    return std::nullopt;
  }
  if (task.batch_buffer == nullptr) {
    WindowWork& window = *task.window;
    if (task.failure) {
      if (!window.failure) window.failure = task.failure;
    } else if (task.kind == Kind::kOpenWindow) {
      windows_.note_opened(window);
    } else {
      windows_.note_filled(window, task.cursors);
    }
    return std::nullopt;
  }

  BatchBufferWork& buffer = *task.batch_buffer;
  // All that comes before a gather has been given out, so nothing more need be.
  if (task.failure && (!buffer.failure || task.buffer_row < buffer.failed_row)) {
    buffer.failure = task.failure;
    buffer.failed_row = task.buffer_row;
    has_failed_ = true;
  }
  buffer.skipped.merge(task.skipped);
  buffer.wanted_bytes = 0;
  if (task.kind == Kind::kGather) {
    --task.window->users;
    windows_.retire_before(position());
  }
  if (--buffer.tasks_running > 0 || !buffer.is_assigned || buffer.failure) return std::nullopt;
  buffer.is_finished = task.kind == Kind::kFinishBatchBuffer;
  if (buffer.is_finished) return std::nullopt;
  ++buffer.tasks_running;
  return Task{Kind::kFinishBatchBuffer, nullptr, &buffer};
}

void Scheduler::wind_down() {
  end_step_ = batch_buffers_.empty()
                  ? step_
                  : batch_buffers_.back().first_step + batch_buffers_.back().job.batches;
}

void Scheduler::restart(uint64_t step) {
  has_restarted_ = true;
  end_step_ = share_.steps();
  step_ = step;
  row_ = 0;
}

std::exception_ptr Scheduler::obstacle() {
  if (!batch_buffers_.empty()) {
    const BatchBufferWork& front = batch_buffers_.front();
    if (front.tasks_running > 0) return nullptr;
    if (front.failure || front.is_assigned) return front.failure;
  }
  const WindowWork* const window = windows_.holding(position());
  return window != nullptr && window->failure ? window->failure : lack_of_memory_;
}

}  // namespace stoker
