#include "device/cuda/stream.h"

#include "device/cuda/kernels.h"

namespace stoker::cuda {
namespace {

cudaEvent_t handle_of(const gpu::Event& event) { return static_cast<const Event&>(event).get(); }

}  // namespace

Event::Event(Use use) {
  const unsigned flags = (use == Use::kTiming ? 0 : cudaEventDisableTiming) |
                         (use == Use::kSleeping ? cudaEventBlockingSync : 0);
  check(cudaEventCreateWithFlags(&event_, flags), "create an event");
}

void Event::sleep_until_passed() const { check(cudaEventSynchronize(event_), "complete its work"); }

std::chrono::nanoseconds Event::time_since(const gpu::Event& start) const noexcept {
  float milliseconds = 0;
  cudaEventElapsedTime(&milliseconds, handle_of(start), event_);
  return std::chrono::nanoseconds(static_cast<int64_t>(1e6 * milliseconds));
}

Stream::Stream() {
  int lowest = 0;
  int highest = 0;
  check(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "read stream priorities");
  check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, highest), "create a stream");
}

void Stream::copy(void* to, const void* from, uint64_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copy to the GPU");
}

void Stream::clear(void* device, uint64_t bytes) {
  check(cudaMemsetAsync(device, 0, bytes, stream_), "clear memory");
}

void Stream::record(gpu::Event& event) {
  check(cudaEventRecord(handle_of(event), stream_), "record an event");
}

void Stream::wait_for(const gpu::Event& event) {
  check(cudaStreamWaitEvent(stream_, handle_of(event)), "order its streams");
}

void Stream::check_health() {
  const cudaError_t status = cudaStreamQuery(stream_);
  if (status != cudaErrorNotReady) check(status, "complete its work");
}

void Stream::launch(uint32_t number, const void* kernel, const gpu::Grid& grid) {
  launch_kernel(number, kernel, grid, stream_);
  check(cudaGetLastError(), "launch a kernel");
}

}  // namespace stoker::cuda
