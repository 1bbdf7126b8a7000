#include "base/threads.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <exception>
#include <future>
#include <thread>
#include <utility>
#include <vector>

#include "base/mutex.h"
#include "base/portable.h"
#include "base/start_thread.h"

namespace stoker {
namespace {

thread_local const WaitScope* innermost_scope = nullptr;

}  // namespace

WaitScope::WaitScope(std::function<void()> poll)
    : poll_(std::move(poll)), outer_(std::exchange(innermost_scope, this)) {}

WaitScope::~WaitScope() { innermost_scope = outer_; }

void WaitScope::poll() {
  if (innermost_scope != nullptr && innermost_scope->poll_) innermost_scope->poll_();
}

uint32_t usable_cores() {
  cpu_set_t allowed;
  uint64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                       ? static_cast<uint64_t>(CPU_COUNT(&allowed))
                       : std::thread::hardware_concurrency();
  if (std::FILE* limits = std::fopen("/sys/fs/cgroup/cpu.max", "re")) {
    uint64_t quota = 0;
    uint64_t period = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel wrote them.
    if (std::fscanf(limits, "%" SCNu64 " %" SCNu64, &quota, &period) == 2 && period > 0) {
      cores = std::min(cores, divide_up(quota, period));
    }
    std::fclose(limits);
  }
  return static_cast<uint32_t>(std::max<uint64_t>(cores, 1));
}

static void run_on_threads(size_t count, size_t threads, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  // The lowest index's exception is kept, so that timing does not choose it.
  Mutex mutex;
  size_t failed_index = SIZE_MAX;
  std::exception_ptr failure;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        next = count;
        const Lock lock(mutex);
        if (index > failed_index) return;
        failed_index = index;
        failure = std::current_exception();
      }
    }
  };
  {
    std::vector<std::jthread> helpers;
    try {
      for (size_t i = 1; i < std::min(threads, count); ++i) {
        helpers.push_back(start_thread<std::jthread>(work));
      }
    } catch (...) {
      next = count;
      throw;
    }
    work();
  }
  if (failure) std::rethrow_exception(failure);
}

void parallel_for(size_t count, const std::function<void()>& poll,
                  const std::function<void(size_t, const CancelFlag&)>& task, Bound bound) {
  CancelFlag cancelled = false;
  const auto run_all = [&] {
    run_on_threads(count, bound == Bound::kByLatency ? 40 : std::min(16U, usable_cores()),
                   [&](size_t index) {
                     const WaitScope scope([&] { stop_if(cancelled); });
                     stop_if(cancelled);
                     task(index, cancelled);
                   });
  };
  if (!poll) return run_all();
  std::packaged_task<void()> all(run_all);
  std::future<void> done = all.get_future();
  const auto runner = start_thread<std::jthread>(std::move(all));
  try {
    do {
      poll();
    } while (done.wait_for(WaitScope::kInterval) == std::future_status::timeout);
  } catch (...) {
    cancelled = true;
    throw;
  }
  done.get();
}

void become_background_thread(const char* name) {
  pthread_setname_np(pthread_self(), name);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGALRM, SIGUSR1, SIGUSR2, SIGCHLD}) {
    sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace stoker
