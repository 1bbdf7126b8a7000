#include "device/gpu/fences.h"

#include <algorithm>

#include "base/start_thread.h"
#include "base/threads.h"

namespace stoker::gpu {

class Fences::Numbered final : public Fence {
 public:
  explicit Numbered(Fences& fences) : fences_(fences), number_(++fences.last_made_) {}

  bool passed() const override { return fences_.has_passed(number_); }
  bool was_passed() const override { return number_ <= fences_.last_passed_; }
  void hasten() const override { fences_.hasten(number_); }

 private:
  Fences& fences_;
  uint64_t number_;
};

std::unique_ptr<Fence> Fences::make() { return std::make_unique<Numbered>(*this); }

void Fences::record() {
  if (last_covered_ == last_made_ || !may_record_) return;
  const auto scope = runtime_.enter();
  Recording recording{last_made_, runtime_.record_all_streams()};
  if (recording.events.empty()) {
    // The program captures without a `CaptureScope`. That capture is lost, but no later one is.
    may_record_ = false;
    return;
  }
  const Lock lock(mutex_);
  last_covered_ = std::max<uint64_t>(last_covered_, recording.last_fence);
  recordings_.push_back(std::move(recording));
}

void Fences::poll() {
  if (last_passed_ >= last_covered_ || is_polling_.exchange(true)) return;
  try {
    has_passed(last_covered_);
  } catch (...) {
    is_polling_ = false;
    throw;
  }
  is_polling_ = false;
}

bool Fences::has_passed(uint64_t fence) {
  if (fence <= last_passed_) return true;
  if (fence > last_covered_) return false;
  const auto is_done = [](const std::unique_ptr<Event>& event) { return event->has_passed(); };
  const Lock lock(mutex_);
  const auto scope = runtime_.enter();
  while (fence > last_passed_ && !recordings_.empty() &&
         std::ranges::all_of(recordings_.front().events, is_done)) {
    last_passed_ = std::max<uint64_t>(last_passed_, recordings_.front().last_fence);
    recordings_.pop_front();
  }
  return fence <= last_passed_;
}

void Fences::hasten(uint64_t fence) {
  const Lock lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (fence <= last_covered_) return;
  if (!is_serving_) start_thread([this] { serve_waits(); }).detach();
  is_serving_ = is_wait_wanted_ = true;
}

void Fences::serve_waits() {
  become_background_thread("stoker-fence");
  Lock lock(mutex_);
  while (std::exchange(is_wait_wanted_, false)) {
    const uint64_t last = last_covered_ = last_made_.load();
    lock.unlock();
    std::exception_ptr failure;
    try {
      runtime_.wait_for_all_streams();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure) {
      failure_ = failure;
      last_covered_ = last_passed_.load();
      break;
    }
    last_passed_ = std::max<uint64_t>(last_passed_, last);
  }
  is_serving_ = false;
}

}  // namespace stoker::gpu
