#include "device/gpu/kernel_timer.h"

#include <thread>
#include <vector>

#include "base/fork.h"

namespace stoker::gpu {
namespace {

struct Timers {
  Mutex mutex;
  std::vector<KernelTimer*> all STOKER_GUARDED_BY(mutex);
};

}  // namespace

KernelTimer::KernelTimer(Runtime& runtime, Stage stage, Meters& meters)
    : runtime_(runtime), stage_(stage), meters_(meters) {
  auto& timers = process_wide<Timers>();
  const Lock lock(timers.mutex);
  timers.all.push_back(this);
}

KernelTimer::~KernelTimer() {
  auto& timers = process_wide<Timers>();
  const Lock lock(timers.mutex);
  std::erase(timers.all, this);
}

void KernelTimer::finish_all(const Meters& meters) {
  auto& timers = process_wide<Timers>();
  const Lock lock(timers.mutex);
  for (KernelTimer* timer : timers.all) {
    if (&timer->meters_ != &meters) continue;
    const auto scope = timer->runtime_.enter();
    while (!timer->collect()) std::this_thread::yield();
  }
}

bool KernelTimer::collect() noexcept {
  const Lock lock(mutex_);
  while (!pending_.empty() && pending_.front().stop->has_passed()) {
    const Sample& sample = pending_.front();
    meters_.add(stage_, sample.stop->time_since(*sample.start) * sample.weight);
    pending_.pop_front();
  }
  return pending_.empty();
}

}  // namespace stoker::gpu
