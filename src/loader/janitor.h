#pragma once

#include <condition_variable>
#include <optional>
#include <thread>
#include <vector>

#include "base/meters.h"
#include "base/mutex.h"

namespace stoker {

class Device;

/// A loader as the janitor sees it. Neither call may wait for the loader's lock.
class Tenant {
 public:
  static constexpr Clock::time_point kNever = Clock::time_point::max();

  /// Gives its memory to the pool and returns nothing if it is idle; else, when to ask again.
  virtual std::optional<Clock::time_point> rest_if_idle() = 0;
  /// Gives its memory on `device` to the pool, unless it has none or is being asked for a batch.
  virtual bool make_way(const Device& device) = 0;

 protected:
  ~Tenant() = default;
};

/// Takes memory back from idle loaders, and frees what the pool has discarded. Its one thread
/// exists only while there is something to watch, and sleeps until a deadline.
class Janitor {
 public:
  /// Watches a loader until it goes idle. One that never does needs no thread, but still makes way.
  void watch(Tenant& tenant, bool may_idle);
  /// Stops watching, and empties the pool.
  void forget(Tenant& tenant);
  /// Has the pool's discarded blocks freed. If no thread can start, they wait for the next call.
  void wake() noexcept;
  /// Has one other loader make way. Returns false if none can.
  bool evict_one(const Tenant& asking, const Device& device);
  /// Ends the thread for good, so that it does not call the driver while that shuts down. What is
  /// discarded from then on is left to the system.
  void retire();

 private:
  void start() STOKER_REQUIRES(thread_mutex_);
  void await_stop(Lock& lock, Clock::duration longest) STOKER_REQUIRES(thread_mutex_);
  void run();
  std::optional<Clock::time_point> sweep();

  Mutex tenants_mutex_;
  std::vector<Tenant*> tenants_ STOKER_GUARDED_BY(tenants_mutex_);

  /// Apart from the tenants' lock, since stopping a loader may drop a batch, which calls `wake`.
  Mutex thread_mutex_;
  std::condition_variable changed_;
  std::thread thread_ STOKER_GUARDED_BY(thread_mutex_);
  bool running_ STOKER_GUARDED_BY(thread_mutex_) = false;
  bool woken_ STOKER_GUARDED_BY(thread_mutex_) = false;
  bool is_retired_ STOKER_GUARDED_BY(thread_mutex_) = false;

  /// The thread's own: since when discarded blocks have been waiting for their fences.
  std::optional<Clock::time_point> collecting_since_;
};

Janitor& janitor();

}  // namespace stoker
