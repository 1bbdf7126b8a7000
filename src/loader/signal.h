#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/meters.h"
#include "base/mutex.h"

namespace stoker {

/// A condition variable whose waiters may spin a little before they sleep. Waking a core can take
/// longer than a GPU takes over a batch, above all in a virtual machine. Waiters must look again at
/// what they wait for whenever a call returns.
class Signal {
 public:
  static constexpr std::chrono::microseconds kUsualSpin{500};

  void allow_spinning(bool allowed) { may_spin_ = allowed; }
  bool may_spin() const { return may_spin_; }

  /// Returns at once if spinning is not allowed. False means that it is time to sleep.
  bool spin(std::unique_lock<std::mutex>& lock, Clock::duration longest);
  void sleep(std::unique_lock<std::mutex>& lock) { condition_.wait(lock); }
  void sleep_until(std::unique_lock<std::mutex>& lock, Clock::time_point deadline) {
    condition_.wait_until(lock, deadline);
  }

  void notify_one();
  void notify_all();

 private:
  bool may_spin_ = false;
  std::condition_variable condition_;
  std::atomic<int> spinners_ = 0;
  /// Notifications that no spinner has taken yet.
  std::atomic<int> calls_ = 0;
};

void lock_eagerly(std::unique_lock<std::mutex>& lock);

/// For a mutex that is held only briefly: it spins a little before it sleeps.
class STOKER_ANNOTATE(scoped_lockable) EagerLock : public std::unique_lock<std::mutex> {
 public:
  explicit EagerLock(Mutex& mutex) STOKER_ANNOTATE(acquire_capability(mutex))
      : unique_lock(mutex, std::defer_lock) {
    lock_eagerly(*this);
  }
  ~EagerLock() STOKER_ANNOTATE(release_capability()) {}  // NOLINT(modernize-use-equals-default)

  void lock() STOKER_ANNOTATE(acquire_capability()) { lock_eagerly(*this); }
  void unlock() STOKER_ANNOTATE(release_capability()) { unique_lock::unlock(); }
};

}  // namespace stoker
