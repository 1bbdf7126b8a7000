#include "loader/signal.h"

namespace stoker {
namespace {

void pause() {
#ifdef __x86_64__
  for (int i = 0; i < 4; ++i) __builtin_ia32_pause();
#endif
}

}  // namespace

bool Signal::spin(std::unique_lock<std::mutex>& lock, Clock::duration longest) {
  if (!may_spin_) return false;
  if (spinners_++ == 0) calls_ = 0;
  lock.unlock();
  bool is_called = false;
  for (const Clock::time_point end = Clock::now() + longest; !is_called && Clock::now() < end;) {
    pause();
    int calls = calls_;
    is_called = calls > 0 && calls_.compare_exchange_strong(calls, calls - 1);
  }
  --spinners_;
  lock_eagerly(lock);
  return is_called;
}

void Signal::notify_one() {
  if (spinners_ > calls_) {
    ++calls_;
  } else {
    condition_.notify_one();
  }
}

void Signal::notify_all() {
  calls_ = spinners_.load();
  condition_.notify_all();
}

void lock_eagerly(std::unique_lock<std::mutex>& lock) {
  for (int tries = 0; tries < 100; ++tries) {
    if (lock.try_lock()) return;
    pause();
  }
  lock.lock();
}

}  // namespace stoker
