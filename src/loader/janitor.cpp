#include "loader/janitor.h"

#include <algorithm>
#include <cstdlib>

#include "base/fork.h"
#include "base/start_thread.h"
#include "base/threads.h"
#include "loader/pool.h"

namespace stoker {

void Janitor::watch(Tenant& tenant, bool may_idle) {
  // The thread cannot sweep before the tenant is listed, and the tenant is not listed without it.
  const Lock tenants_lock(tenants_mutex_);
  const Lock thread_lock(thread_mutex_);
  if (may_idle) start();
  tenants_.push_back(&tenant);
}

void Janitor::forget(Tenant& tenant) {
  bool is_last = false;
  {
    const Lock lock(tenants_mutex_);
    std::erase(tenants_, &tenant);
    is_last = tenants_.empty();
  }
  pool().discard_cache();
  if (pool().collect()) return wake();

  Lock lock(thread_mutex_);
  woken_ = true;
  changed_.notify_all();
  if (!is_last) return;
  // So that closing the last loader leaves no thread behind. Another may start meanwhile.
  await_stop(lock, std::chrono::milliseconds(50));
  if (!running_ && thread_.joinable()) thread_.join();
}

void Janitor::wake() noexcept {
  const Lock lock(thread_mutex_);
  try {
    start();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Destructors call this. A loader that needs the memory collects it itself.
  }
}

void Janitor::start() {
  [[maybe_unused]] static const int kRegistered = std::atexit([] { janitor().retire(); });
  woken_ = true;
  changed_.notify_all();
  if (running_ || is_retired_) return;
  if (thread_.joinable()) thread_.join();
  thread_ = start_thread([this] { run(); });
  running_ = true;
}

void Janitor::await_stop(Lock& lock, Clock::duration longest) {
  changed_.wait_for(lock, longest, [this] {
    thread_mutex_.assert_held();
    return !running_;
  });
}

void Janitor::retire() {
  Lock lock(thread_mutex_);
  is_retired_ = woken_ = true;
  changed_.notify_all();
  // A GPU that hangs must not keep the process from ending.
  await_stop(lock, std::chrono::seconds(1));
  if (!running_ && thread_.joinable()) thread_.join();
}

bool Janitor::evict_one(const Tenant& asking, const Device& device) {
  const Lock lock(tenants_mutex_);
  return std::ranges::any_of(
      tenants_, [&](Tenant* tenant) { return tenant != &asking && tenant->make_way(device); });
}

void Janitor::run() {
  become_background_thread("stoker-janitor");
  Lock lock(thread_mutex_);
  while (!is_retired_) {
    woken_ = false;
    lock.unlock();
    const std::optional<Clock::time_point> deadline = sweep();
    lock.lock();
    if (!deadline && !woken_) break;
    while (deadline && !woken_ && Clock::now() < *deadline) changed_.wait_until(lock, *deadline);
  }
  running_ = false;
  changed_.notify_all();
}

std::optional<Clock::time_point> Janitor::sweep() {
  constexpr std::chrono::milliseconds kFencePoll(5);
  constexpr std::chrono::milliseconds kGrace(250);
  std::optional<Clock::time_point> deadline;
  const auto wake_by = [&](Clock::time_point time) {
    deadline = std::min(time, deadline.value_or(time));
  };
  bool expects_requests = false;
  {
    const Lock lock(tenants_mutex_);
    const size_t rested = std::erase_if(tenants_, [&](Tenant* tenant) {
      const std::optional<Clock::time_point> next = tenant->rest_if_idle();
      if (next && *next != Tenant::kNever) wake_by(*next);
      return !next;
    });
    if (rested > 0) pool().discard_cache();
    expects_requests = !tenants_.empty();
  }
  if (!pool().collect()) {
    collecting_since_.reset();
    return deadline;
  }
  if (!collecting_since_) collecting_since_ = Clock::now();
  try {
    // A request would record the fences, which costs less.
    if (!expects_requests || Clock::now() > *collecting_since_ + kGrace) pool().hasten();
    wake_by(Clock::now() + kFencePoll);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The blocks stay until the next sweep. A loader that needs them meets the error itself.
  }
  return deadline;
}

Janitor& janitor() { return process_wide<Janitor>(); }

}  // namespace stoker
