#pragma once

#include <deque>

#include "base/meters.h"
#include "device/gpu/runtime.h"

namespace stoker::gpu {

/// Adds the time that a stage's kernels take on the GPU to the meters. Not thread-safe.
class KernelTimer {
 public:
  KernelTimer(Runtime& runtime, Stage stage, Meters& meters)
      : runtime_(runtime), stage_(stage), meters_(meters) {}

  template <class Launch>
  void time(Stream& stream, Launch launch) {
    // Timing costs more driver calls than a launch does, so later ones are sampled.
    const uint32_t weight = ++launches_ <= kTimedInFull ? 1 : kSampleEvery;
    if (launches_ % weight != 0) return launch();
    collect();
    Sample sample{runtime_.make_event(Event::Use::kTiming),
                  runtime_.make_event(Event::Use::kTiming), weight};
    stream.record(*sample.start);
    launch();
    stream.record(*sample.stop);
    pending_.push_back(std::move(sample));
  }

  /// Counts the samples that have finished.
  void collect() noexcept {
    while (!pending_.empty() && pending_.front().stop->has_passed()) {
      const Sample& sample = pending_.front();
      meters_.add(stage_, sample.stop->time_since(*sample.start) * sample.weight);
      pending_.pop_front();
    }
  }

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
  std::deque<Sample> pending_;
};

}  // namespace stoker::gpu
