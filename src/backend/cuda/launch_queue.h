#pragma once

#include <array>
#include <mutex>

#include "backend/cuda/kernel_timer.h"
#include "backend/cuda/staging.h"

namespace stoker::cuda {

/// All of a pipeline's GPU work, in order: uploads on one stream, and kernels on another. Uploads
/// collect in one part of a ring and are decoded by one launch, when the part is full or something
/// needs their rows. Thread-safe; the context must be current.
class LaunchQueue {
 public:
  static constexpr uint32_t kRingParts = 4;

  LaunchQueue(uint8_t* ring, uint64_t part_bytes, Meters& meters);
  LaunchQueue(const LaunchQueue&) = delete;
  LaunchQueue& operator=(const LaunchQueue&) = delete;
  ~LaunchQueue();

  /// Records `uploaded` once the staging buffer may be written again.
  void upload(Staging& staging, const Event& uploaded);
  void write(void* device, const void* host, uint64_t bytes);
  void clear(void* device, uint64_t bytes);
  void gather(const DeviceProgram& program, const uint8_t* window, const Gather& job,
              SlabFaults* faults);
  void report(SlabFaults* faults, SlabFaults* host_copy, const Event& reported);

 private:
  void decode_part();

  std::mutex mutex_;
  Stream copies_ = make_stream();
  Stream kernels_ = make_stream();
  Event part_uploaded_ = make_event();
  std::array<Event, kRingParts> part_decoded_;
  KernelTimer decode_timer_;
  KernelTimer gather_timer_;

  uint8_t* ring_;
  uint64_t part_bytes_;
  uint32_t part_ = 0;
  uint64_t used_ = 0;
  TaskLists dictionaries_{};
  TaskLists rows_{};
};

}  // namespace stoker::cuda
