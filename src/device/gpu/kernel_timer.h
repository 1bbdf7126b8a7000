#pragma once

#include <deque>

#include "base/meters.h"
#include "base/mutex.h"
#include "device/gpu/runtime.h"

namespace stoker::gpu {

/// Adds the time that a stage's kernels take on the GPU to the meters. One thread at a time may
/// launch.
class KernelTimer {
 public:
  KernelTimer(Runtime& runtime, Stage stage, Meters& meters);
  KernelTimer(const KernelTimer&) = delete;
  KernelTimer& operator=(const KernelTimer&) = delete;
  ~KernelTimer();

  /// Waits for the samples of every timer that adds to these meters, and counts them.
  static void finish_all(const Meters& meters);

  template <class Launch>
  void time(Stream& stream, Launch launch) {
    // Timing costs more driver calls than a launch does, so later ones are sampled.
    const uint32_t weight = ++launches_ <= kTimedInFull ? 1 : kSampleEvery;
    if (launches_ % weight != 0) return launch();
    collect();
    const Lock lock(mutex_);
    Sample sample{runtime_.make_event(Event::Use::kTiming),
                  runtime_.make_event(Event::Use::kTiming), weight};
    stream.record(*sample.start);
    launch();
    stream.record(*sample.stop);
    pending_.push_back(std::move(sample));
  }

  /// Counts the samples that have finished. Returns whether that is all of them.
  bool collect() noexcept;

 private:
  static constexpr uint64_t kTimedInFull = 16;
  static constexpr uint32_t kSampleEvery = 13;

  struct Sample {
    std::unique_ptr<Event> start;
    std::unique_ptr<Event> stop;
    uint32_t weight;
  };

  Runtime& runtime_;
  Stage stage_;
  Meters& meters_;
  uint64_t launches_ = 0;
  Mutex mutex_;
  std::deque<Sample> pending_ STOKER_GUARDED_BY(mutex_);
};

}  // namespace stoker::gpu
