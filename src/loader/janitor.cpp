#include "loader/janitor.h"

#include <algorithm>

#include "base/fork.h"
#include "base/threads.h"
#include "loader/pool.h"

namespace stoker {

void Janitor::watch(Tenant& tenant) {
  {
    const std::lock_guard lock(tenants_mutex_);
    tenants_.push_back(&tenant);
  }
  wake();
}

void Janitor::forget(Tenant& tenant) {
  bool was_last = false;
  {
    const std::lock_guard lock(tenants_mutex_);
    was_last = std::erase(tenants_, &tenant) > 0 && tenants_.empty();
  }
  pool().discard_cache();
  const bool is_waiting = pool().collect();
  if (is_waiting || was_last) wake();
  if (is_waiting || !was_last) return;

  // So that closing the last loader leaves no thread behind. Another may start meanwhile.
  std::unique_lock lock(thread_mutex_);
  changed_.wait_for(lock, std::chrono::milliseconds(50), [this] { return !running_; });
  if (!running_ && thread_.joinable()) thread_.join();
}

void Janitor::wake() {
  const std::lock_guard lock(thread_mutex_);
  woken_ = true;
  changed_.notify_all();
  if (running_) return;
  if (thread_.joinable()) thread_.join();
  thread_ = std::thread([this] { run(); });
  running_ = true;
}

bool Janitor::evict_one(const Tenant& asking, const Device& device) {
  const std::lock_guard lock(tenants_mutex_);
  return std::ranges::any_of(
      tenants_, [&](Tenant* tenant) { return tenant != &asking && tenant->make_way(device); });
}

void Janitor::run() {
  become_background_thread("stoker-janitor");
  std::unique_lock lock(thread_mutex_);
  while (true) {
    woken_ = false;
    lock.unlock();
    const std::optional<Clock::time_point> deadline = sweep();
    lock.lock();
    if (!deadline && !woken_) break;
    if (deadline) changed_.wait_until(lock, *deadline, [this] { return woken_; });
  }
  running_ = false;
  changed_.notify_all();
}

std::optional<Clock::time_point> Janitor::sweep() {
  constexpr std::chrono::milliseconds kFencePoll(5);
  std::optional<Clock::time_point> deadline;
  const auto wake_by = [&](Clock::time_point time) {
    deadline = std::min(time, deadline.value_or(time));
  };
  {
    const std::lock_guard lock(tenants_mutex_);
    const size_t rested = std::erase_if(tenants_, [&](Tenant* tenant) {
      const std::optional<Clock::time_point> next = tenant->rest_if_idle();
      if (next) wake_by(*next);
      return !next;
    });
    if (rested > 0) pool().discard_cache();
  }
  if (pool().collect()) wake_by(Clock::now() + kFencePoll);
  return deadline;
}

Janitor& janitor() { return process_wide<Janitor>(); }

}  // namespace stoker
