#pragma once

#include <exception>
#include <span>
#include <variant>
#include <vector>

#include "base/mutex.h"
#include "device/gpu/device_staging.h"

namespace stoker::gpu {

/// A pipeline's GPU work. What is done to a window takes effect in the order of the calls. Uploads
/// collect until there are enough of them, their window is full, or something needs their rows.
///
/// A driver call takes about 10 us and blocks other threads' calls. So work is only queued, until
/// `launch_waiting` or a wait for it. Thread-safe; the thread needs a `Runtime::Scope`.
class LaunchQueue {
 public:
  /// `program` and `ids` are the device's.
  LaunchQueue(Runtime& runtime, const ProgramView& program, const IdTable* ids,
              const DeviceStaging::Shape& device_staging, Meters& meters);
  LaunchQueue(const LaunchQueue&) = delete;
  LaunchQueue& operator=(const LaunchQueue&) = delete;
  ~LaunchQueue();

  /// Returns its number, from 1. It must be awaited before the staging buffer is written again.
  uint64_t upload(const Staged& staged);
  void await_upload(uint64_t number, uint8_t* pinned);
  /// These two only before the other calls.
  void write(void* device, const void* host, uint64_t bytes) { stream_->copy(device, host, bytes); }
  void clear(void* device, uint64_t bytes) { stream_->clear(device, bytes); }
  /// Follows those, and comes before all else.
  void start() { device_staging_.start(); }

  void open(const OpenWindow& window) { submit(window); }
  void close(uint32_t window) { submit(Close{window}); }
  void shuffle(uint32_t* indices, const RowShuffle& shuffle) { submit(Shuffle{indices, shuffle}); }
  /// Only once rows have been gathered from the window.
  void interleave(const InterleaveColumns& window) { submit(window); }
  void move(uint32_t number, uint8_t* window, const ListMove& move) {
    submit(Move{number, window, move});
  }
  void gather(const uint8_t* window, const uint32_t* indices, const Gather& job,
              const DeviceLists& lists) {
    submit(TakeRows{window, indices, job, lists});
  }
  void replace(const ReplaceRow& row) { submit(row); }
  void finish(const ListLayout& layout) { submit(layout); }
  /// Waits until the GPU has raised a word of pinned memory to `least`.
  void await(uint64_t& word, uint64_t least);
  /// Leaves it to any thread that is launching already.
  void launch_waiting();
  /// Throws if a launch or a kernel has failed.
  void check_health();

 private:
  struct Flush {
    uint64_t upload;
  };
  struct Close {
    uint32_t window;
  };
  struct Move {
    uint32_t number;
    uint8_t* window;
    ListMove move;
  };
  struct Shuffle {
    uint32_t* indices;
    RowShuffle rows;
  };
  struct TakeRows {
    const uint8_t* window;
    const uint32_t* indices;
    Gather job;
    DeviceLists lists;
  };
  using Command = std::variant<Staged, Flush, Close, OpenWindow, Shuffle, InterleaveColumns, Move,
                               TakeRows, ReplaceRow, ListLayout>;

  /// Returns the number of uploads up to and including the command.
  uint64_t submit(const Command& command);
  void launch(const Staged& staged);
  void launch(Flush flush) { device_staging_.launch_through(flush.upload); }
  void launch(Close close) { device_staging_.launch_window(close.window); }
  void launch(const OpenWindow& window) { stream_->launch(window); }
  void launch(const Shuffle& shuffle);
  void launch(const InterleaveColumns& window) { stream_->launch(window); }
  void launch(const Move& move);
  void launch(const TakeRows& gather);
  void launch(const ReplaceRow& row) { stream_->launch(row); }
  void launch(const ListLayout& layout);

  std::unique_ptr<Stream> stream_;
  ProgramView program_;

  Mutex mutex_;
  std::vector<Command> waiting_ STOKER_GUARDED_BY(mutex_);
  uint64_t uploads_submitted_ STOKER_GUARDED_BY(mutex_) = 0;
  bool is_launching_ STOKER_GUARDED_BY(mutex_) = false;
  std::exception_ptr failure_ STOKER_GUARDED_BY(mutex_);

  // These belong to the thread that is launching.
  std::vector<Command> launching_;
  DeviceStaging device_staging_;
  KernelTimer gather_timer_;
};

}  // namespace stoker::gpu
