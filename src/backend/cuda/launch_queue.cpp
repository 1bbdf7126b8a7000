#include "backend/cuda/launch_queue.h"

#include <algorithm>

namespace stoker::cuda {

LaunchQueue::LaunchQueue(uint8_t* ring, uint64_t part_bytes, Meters& meters)
    : decode_timer_(Stage::kDecode, meters),
      gather_timer_(Stage::kGather, meters),
      ring_(ring),
      part_bytes_(part_bytes) {
  for (Event& event : part_decoded_) event = make_event();
}

LaunchQueue::~LaunchQueue() {
  cudaStreamSynchronize(copies_.get());
  cudaStreamSynchronize(kernels_.get());
  decode_timer_.collect();
  gather_timer_.collect();
}

void LaunchQueue::upload(Staging& staging, const Event& uploaded) {
  const std::lock_guard lock(mutex_);
  // A part's dictionaries are all written before its rows are decoded, so a new one must not share
  // a part with rows that may use the old.
  if (used_ + staging.size() > part_bytes_ || staging.replaces_dictionary() ||
      std::max(dictionaries_.count, rows_.count) == TaskLists::kMost) {
    decode_part();
  }
  if (used_ == 0) wait_for(part_decoded_[part_], copies_);
  uint8_t* const device = ring_ + part_ * part_bytes_ + used_;
  const Staging::Lists lists = staging.seal(device);
  check(cudaMemcpyAsync(device, staging.data(), staging.size(), cudaMemcpyHostToDevice,
                        copies_.get()),
        "upload pages");
  record(uploaded, copies_);
  used_ += round_up(staging.size(), 256);
  dictionaries_.add(lists.dictionaries, lists.dictionary_count);
  rows_.add(lists.rows, lists.row_count);
}

void LaunchQueue::decode_part() {
  if (used_ == 0) return;
  record(part_uploaded_, copies_);
  wait_for(part_uploaded_, kernels_);
  decode_timer_.time(kernels_, [&] {
    launch_decode(dictionaries_, kernels_.get());
    launch_decode(rows_, kernels_.get());
  });
  record(part_decoded_[part_], kernels_);
  part_ = (part_ + 1) % kRingParts;
  used_ = dictionaries_.count = rows_.count = 0;
}

void LaunchQueue::write(void* device, const void* host, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, kernels_.get()),
        "upload the features");
}

void LaunchQueue::clear(void* device, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  check(cudaMemsetAsync(device, 0, bytes, kernels_.get()), "clear memory");
}

void LaunchQueue::gather(const DeviceProgram& program, const uint8_t* window, const Gather& job,
                         SlabFaults* faults) {
  const std::lock_guard lock(mutex_);
  decode_part();

  gather_timer_.time(kernels_,
                     [&] { launch_gather(program, window, job, faults, kernels_.get()); });
}

void LaunchQueue::report(SlabFaults* faults, SlabFaults* host_copy, const Event& reported) {
  const std::lock_guard lock(mutex_);
  launch_report(faults, host_copy, kernels_.get());
  record(reported, kernels_);
}

}  // namespace stoker::cuda
