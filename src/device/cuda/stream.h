#pragma once

#include "device/cuda/runtime.h"
#include "device/gpu/runtime.h"

namespace stoker::cuda {

class Event final : public gpu::Event {
 public:
  explicit Event(Use use);
  ~Event() override { cudaEventDestroy(event_); }

  cudaEvent_t get() const { return event_; }

  bool has_passed() const noexcept override { return cudaEventQuery(event_) != cudaErrorNotReady; }
  void sleep_until_passed() const override;
  std::chrono::nanoseconds time_since(const gpu::Event& start) const noexcept override;

 private:
  cudaEvent_t event_ = nullptr;
};

/// Independent of the default stream, and ahead of a model's kernels, which take far longer.
class Stream final : public gpu::Stream {
 public:
  Stream();
  ~Stream() override { cudaStreamDestroy(stream_); }

  cudaStream_t get() const { return stream_; }

  void copy(void* to, const void* from, uint64_t bytes) override;
  void clear(void* device, uint64_t bytes) override;
  void record(gpu::Event& event) override;
  void wait_for(const gpu::Event& event) override;
  void finish() noexcept override { cudaStreamSynchronize(stream_); }
  void check_health() override;

 private:
  void launch(uint32_t number, const void* kernel, const gpu::Grid& grid) override;

  cudaStream_t stream_ = nullptr;
};

}  // namespace stoker::cuda
