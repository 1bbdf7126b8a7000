#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/meters.h"

namespace stoker {

class Device;

/// A loader as the janitor sees it. Neither call may wait for the loader's lock.
class Tenant {
 public:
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
  /// Watches a loader until it goes idle.
  void watch(Tenant& tenant);
  /// Stops watching, and empties the pool.
  void forget(Tenant& tenant);
  /// To be called after `Pool::discard`.
  void wake();
  /// Has one other loader make way. Returns false if none can.
  bool evict_one(const Tenant& asking, const Device& device);

 private:
  void run();
  std::optional<Clock::time_point> sweep();

  std::mutex tenants_mutex_;
  std::vector<Tenant*> tenants_;

  /// Apart from the tenants' lock, since stopping a loader may drop a batch, which calls `wake`.
  std::mutex thread_mutex_;
  std::condition_variable changed_;
  std::thread thread_;
  bool running_ = false;
  bool woken_ = false;
};

Janitor& janitor();

}  // namespace stoker
