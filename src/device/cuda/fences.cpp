#include "device/cuda/fences.h"

#include <algorithm>

#include "base/start_thread.h"
#include "base/threads.h"

namespace stoker::cuda {

class Fences::Numbered final : public Fence {
 public:
  explicit Numbered(Fences& fences) : fences_(fences), number_(++fences.last_made_) {}

  bool passed() const override { return fences_.has_passed(number_); }
  void hasten() const override { fences_.hasten(number_); }

 private:
  Fences& fences_;
  uint64_t number_;
};

Fences::Fences(CUcontext context, const std::vector<int>& peers) : context_(context) {
  for (const int peer : peers) peers_[peer] = nullptr;
  waits_.try_emplace(context, context);
}

std::unique_ptr<Fence> Fences::make() { return std::make_unique<Numbered>(*this); }

std::vector<CUcontext> Fences::contexts_in_use() {
  std::vector<CUcontext> contexts{context_};
  for (auto& [peer, context] : peers_) {
    if (context == nullptr) {
      unsigned flags = 0;
      int is_active = 0;
      check(driver().context_state(peer, &flags, &is_active), "look at a peer GPU");
      if (is_active == 0) continue;
      check(driver().retain_context(&context, peer), "open a peer GPU");
    }
    contexts.push_back(context);
  }
  return contexts;
}

// Workers ask `has_passed` with their pipeline locked, so the slow calls here must not hold them
// up.
void Fences::record() {
  if (last_covered_ == last_made_) return;
  const ContextScope own_scope(context_);
  std::unique_lock lock(mutex_);
  if (!may_record_) return;
  const std::vector<CUcontext> contexts = contexts_in_use();
  lock.unlock();
  Recording recording{last_made_, {}};
  for (CUcontext context : contexts) {
    const ContextScope scope(context);
    const Event& event = recording.events.emplace_back(make_event());
    const CUresult status = driver().record_context(context, event.get());
    if (status == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
      // The program captures without a `CaptureScope`. That capture is lost, but no later one is.
      lock.lock();
      may_record_ = false;
      return;
    }
    check(status, "fence a batch");
  }
  lock.lock();
  last_covered_ = std::max<uint64_t>(last_covered_, recording.last_fence);
  recordings_.push_back(std::move(recording));
}

bool Fences::has_passed(uint64_t fence) {
  if (fence <= last_passed_) return true;
  if (fence > last_covered_) return false;
  // After an error, nothing more will run.
  const auto is_done = [](const Event& event) {
    return cudaEventQuery(event.get()) != cudaErrorNotReady;
  };
  const std::lock_guard lock(mutex_);
  const ContextScope scope(context_);
  while (fence > last_passed_ && !recordings_.empty() &&
         std::ranges::all_of(recordings_.front().events, is_done)) {
    last_passed_ = std::max<uint64_t>(last_passed_, recordings_.front().last_fence);
    recordings_.pop_front();
  }
  return fence <= last_passed_;
}

void Fences::hasten(uint64_t fence) {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  if (fence <= last_covered_) return;
  if (!is_serving_) start_thread([this] { serve_waits(); }).detach();
  is_serving_ = is_wait_wanted_ = true;
}

void Fences::serve_waits() {
  become_background_thread("stoker-fence");
  std::unique_lock lock(mutex_);
  try {
    while (std::exchange(is_wait_wanted_, false)) {
      const std::vector<CUcontext> contexts = contexts_in_use();
      const uint64_t last = last_covered_ = last_made_.load();
      lock.unlock();
      for (CUcontext context : contexts) waits_.try_emplace(context, context).first->second.wait();
      lock.lock();
      last_passed_ = std::max<uint64_t>(last_passed_, last);
    }
  } catch (const std::exception&) {
    if (!lock) lock.lock();
    failure_ = std::current_exception();
    last_covered_ = last_passed_.load();
  }
  is_serving_ = false;
}

}  // namespace stoker::cuda
