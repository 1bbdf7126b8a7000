#pragma once

#include "loader/batch_buffer_store.h"
#include "loader/images/image_writer.h"
#include "loader/window_queue.h"
#include "plan/share.h"

namespace stoker {

/// A batch buffer on its way to the caller.
struct BatchBufferWork {
  Block block;
  uint64_t first_step = 0;
  BatchBufferJob job{};
  /// What all its gathers add up to.
  uint32_t rows = 0;
  /// If the block is to be exchanged, the size of the new one.
  uint64_t wanted_bytes = 0;
  uint32_t tasks_running = 0;
  /// Every row has been given to a gather; then, all its work is with the back end.
  bool is_assigned = false;
  bool is_finished = false;
  SkippedRows skipped{};
  /// Unless it is yet to be polled for.
  std::optional<BatchBufferOutcome> outcome{};
  /// That of its earliest task to fail.
  std::exception_ptr failure{};
  uint32_t failed_row = 0;
};

struct Task {
  enum class Kind : uint8_t {
    kOpenWindow,
    kFill,
    kAddBatchBuffer,
    kExchangeBatchBuffer,
    kGather,
    kFinishBatchBuffer
  };

  Kind kind = Kind::kOpenWindow;
  WindowWork* window = nullptr;
  BatchBufferWork* batch_buffer = nullptr;
  std::vector<uint32_t> cursors{};
  /// Of a gather, and where in the batch buffer they go.
  RowSelection rows{};
  uint32_t buffer_row = 0;

  // What running it came to.
  Block added{};
  SkippedRows skipped{};
  std::exception_ptr failure{};
};

/// Decides what may be done next in a pipeline, and does none of it. It takes a rank's rows from
/// the windows in order, for one batch buffer after another. Not thread-safe.
class Scheduler {
 public:
  Scheduler(const Program& program, const Layout& layout, const Share& share, uint64_t first_step,
            WindowQueue windows);

  std::optional<Task> next(BatchBufferStore& store) STOKER_REQUIRES(store.mutex);
  /// Returns the task, if any, that the same thread must do next. After one has failed, the batches
  /// before it are still made.
  std::optional<Task> complete(Task task, BatchBufferStore& store) STOKER_REQUIRES(store.mutex);

  /// In order. The caller takes finished batch buffers off the front.
  std::deque<BatchBufferWork>& batch_buffers() { return batch_buffers_; }
  /// What keeps the front batch buffer from ever being finished, if anything.
  std::exception_ptr obstacle();

  WindowQueue& windows() { return windows_; }
  /// It completes the batch buffers that it has begun, and begins no more.
  void wind_down();
  /// Goes on from a step of what the share now is, in kept windows. No batch buffer may be left.
  void restart(uint64_t step);

 private:
  std::optional<Task> next_reading();
  std::optional<Task> next_gather(BatchBufferStore& store) STOKER_REQUIRES(store.mutex);
  BatchBufferWork plan_batch_buffer(Block block);
  Task assign_rows(WindowWork& window, BatchBufferWork& buffer);
  /// Of the next row to gather.
  uint64_t position() const;

  const Program& program_;
  const Layout& layout_;
  const Share& share_;
  WindowQueue windows_;
  std::deque<BatchBufferWork> batch_buffers_;
  uint64_t batch_buffers_begun_ = 0;
  bool has_failed_ = false;
  std::exception_ptr lack_of_memory_;
  bool has_restarted_ = false;
  uint64_t end_step_ = share_.steps();
  // The next row to gather.
  uint64_t step_;
  uint64_t row_ = 0;
};

}  // namespace stoker
