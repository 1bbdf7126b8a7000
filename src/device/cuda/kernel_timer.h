#pragma once

#include <deque>

#include "base/meters.h"
#include "device/cuda/runtime.h"

namespace stoker::cuda {

/// Adds the time that a stage's kernels take on the GPU to the meters. Not thread-safe.
class KernelTimer {
 public:
  KernelTimer(Stage stage, Meters& meters) : stage_(stage), meters_(meters) {}

  template <class Launch>
  void time(const Stream& stream, Launch launch) {
    // Timing costs more driver calls than a launch does, so later ones are sampled.
    const uint32_t weight = ++launches_ <= kTimedInFull ? 1 : kSampleEvery;
    if (launches_ % weight != 0) return launch();
    collect();
    Sample sample{make_event(cudaEventDefault), make_event(cudaEventDefault), weight};
    record(sample.start, stream);
    launch();
    record(sample.stop, stream);
    pending_.push_back(std::move(sample));
  }

  /// Counts the samples that have finished.
  void collect() noexcept {
    float milliseconds = 0;
    while (!pending_.empty() && cudaEventQuery(pending_.front().stop.get()) == cudaSuccess) {
      const Sample& sample = pending_.front();
      cudaEventElapsedTime(&milliseconds, sample.start.get(), sample.stop.get());
      meters_.add(stage_, std::chrono::nanoseconds(static_cast<int64_t>(1e6 * milliseconds)) *
                              sample.weight);
      pending_.pop_front();
    }
  }

 private:
  static constexpr uint64_t kTimedInFull = 16;
  static constexpr uint32_t kSampleEvery = 13;

  struct Sample {
    Event start;
    Event stop;
    uint32_t weight;
  };

  Stage stage_;
  Meters& meters_;
  uint64_t launches_ = 0;
  std::deque<Sample> pending_;
};

}  // namespace stoker::cuda
