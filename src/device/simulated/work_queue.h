#pragma once

#include <functional>
#include <future>
#include <memory>
#include <random>

#include "base/meters.h"
#include "base/mutex.h"

namespace stoker::simulated {

/// Varies one stream's timing, and the order of its thread blocks.
class Jitter {
 public:
  Jitter(uint64_t seed, std::chrono::microseconds longest) : random_(seed), longest_(longest) {}

  uint64_t below(uint64_t end) { return random_() % end; }
  void maybe_pause();

 private:
  std::mt19937_64 random_;
  std::chrono::microseconds longest_;
};

/// When a piece of work ended. It is not `valid` if there was no work.
using Completion = std::shared_future<Clock::time_point>;

inline bool is_complete(const Completion& completion) {
  return !completion.valid() ||
         completion.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

/// Runs work in order on a thread of its own, which ends once the queue is destroyed and the work
/// is done. The thread shares no lock with those that add work: ThreadSanitizer would take that as
/// proof that they come after the earlier work. Thread-safe.
class WorkQueue {
 public:
  using Work = std::function<void(Jitter&)>;

  explicit WorkQueue(const Jitter& jitter);
  WorkQueue(const WorkQueue&) = delete;
  WorkQueue& operator=(const WorkQueue&) = delete;
  ~WorkQueue();

  void add(Work work);
  /// Of all the work so far.
  Completion completion() const;

 private:
  struct Link;

  mutable Mutex mutex_;
  /// The link that the next work goes in. The thread owns it.
  Link* last_ STOKER_GUARDED_BY(mutex_);
  Completion completion_ STOKER_GUARDED_BY(mutex_);
};

}  // namespace stoker::simulated
