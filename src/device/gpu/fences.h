#pragma once

#include <atomic>
#include <deque>
#include <exception>

#include "base/mutex.h"
#include "device/gpu/runtime.h"

namespace stoker::gpu {

/// One GPU's fences. A fence is only a number, so making one calls nothing in CUDA. It passes with
/// the next events that `record` puts on all streams, or else with a wait for them on a thread of
/// its own. Thread-safe, and never destroyed.
class Fences {
 public:
  explicit Fences(Runtime& runtime) : runtime_(runtime) {}

  std::unique_ptr<Fence> make();
  void record();
  void poll();

 private:
  class Numbered;

  struct Recording {
    uint64_t last_fence;
    std::vector<std::unique_ptr<Event>> events;
  };

  bool has_passed(uint64_t fence);
  void hasten(uint64_t fence);
  void serve_waits();

  Runtime& runtime_;
  std::atomic<uint64_t> last_made_ = 0;
  std::atomic<uint64_t> last_passed_ = 0;
  /// The last that a recording or a wait under way covers.
  std::atomic<uint64_t> last_covered_ = 0;
  std::atomic<bool> may_record_ = true;
  std::atomic<bool> is_polling_ = false;

  Mutex mutex_;
  std::deque<Recording> recordings_ STOKER_GUARDED_BY(mutex_);
  bool is_wait_wanted_ STOKER_GUARDED_BY(mutex_) = false;
  bool is_serving_ STOKER_GUARDED_BY(mutex_) = false;
  std::exception_ptr failure_ STOKER_GUARDED_BY(mutex_);
};

}  // namespace stoker::gpu
