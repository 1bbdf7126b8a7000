#pragma once

#include <atomic>
#include <deque>
#include <exception>
#include <map>
#include <mutex>

#include "device/backend.h"
#include "device/cuda/context_wait.h"

namespace stoker::cuda {

/// One GPU's fences. A fence is only a number, so making one calls nothing in CUDA. It passes with
/// the next events that `record` puts on whole contexts, or else with a `ContextWait` on a thread
/// of its own. Both cover the GPU's peers that are in use. Thread-safe, and never destroyed.
class Fences {
 public:
  Fences(CUcontext context, const std::vector<int>& peers);

  std::unique_ptr<Fence> make();
  void record();

 private:
  class Numbered;

  struct Recording {
    uint64_t last_fence;
    std::vector<Event> events;
  };

  bool has_passed(uint64_t fence);
  void hasten(uint64_t fence);
  void serve_waits();
  /// The GPU's own, and those of its peers that the program has opened. Needs the lock.
  std::vector<CUcontext> contexts_in_use();

  CUcontext context_;
  std::atomic<uint64_t> last_made_ = 0;
  std::atomic<uint64_t> last_passed_ = 0;
  /// The last that a recording or a wait under way covers.
  std::atomic<uint64_t> last_covered_ = 0;

  std::mutex mutex_;
  std::map<int, CUcontext> peers_;
  std::deque<Recording> recordings_;
  bool may_record_ = true;
  bool is_wait_wanted_ = false;
  bool is_serving_ = false;
  std::exception_ptr failure_;
  /// For the thread that serves waits.
  std::map<CUcontext, ContextWait> waits_;
};

}  // namespace stoker::cuda
