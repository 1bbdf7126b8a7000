#include "device/simulated/work_queue.h"

#include <semaphore.h>

#include "base/start_thread.h"
#include "base/threads.h"

namespace stoker::simulated {

void Jitter::maybe_pause() {
  constexpr uint64_t kOneIn = 8;
  if (longest_.count() > 0 && below(kOneIn) == 0)
    std::this_thread::sleep_for(std::chrono::microseconds(below(longest_.count())));
}

struct WorkQueue::Link {
  Link() { sem_init(&filled, 0, 0); }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { sem_destroy(&filled); }

  /// Unlike `std::binary_semaphore`, it does not spin.
  sem_t filled{};
  Work work;
  std::promise<Clock::time_point> done;
  /// Null at the queue's end.
  std::unique_ptr<Link> next;
};

WorkQueue::WorkQueue(const Jitter& jitter) {
  auto first = std::make_unique<Link>();
  last_ = first.get();
  start_thread([link = std::move(first), own_jitter = jitter]() mutable {
    become_background_thread("simulated-gpu");
    for (;; link = std::move(link->next)) {
      while (sem_wait(&link->filled) != 0) {
      }
      if (!link->next) return;
      own_jitter.maybe_pause();
      link->work(own_jitter);
      link->done.set_value(Clock::now());
    }
  }).detach();
}

WorkQueue::~WorkQueue() { sem_post(&last_->filled); }

void WorkQueue::add(Work work) {
  const Lock lock(mutex_);
  Link& link = *last_;
  link.next = std::make_unique<Link>();
  link.work = std::move(work);
  completion_ = link.done.get_future();
  last_ = link.next.get();
  sem_post(&link.filled);
}

Completion WorkQueue::completion() const {
  const Lock lock(mutex_);
  return completion_;
}

}  // namespace stoker::simulated
