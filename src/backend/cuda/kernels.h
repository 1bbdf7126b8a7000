#pragma once

#include <cuda_runtime_api.h>

#include "backend/backend.h"

namespace stoker::cuda {

/// A piece whose pointers are device addresses, and where it goes.
struct DecodeTask {
  Piece piece;
  const uint8_t* dictionary;
  uint8_t* values;
  uint8_t* nulls;  // Null for a dictionary's entries.
  uint8_t* has_nulls;
  FaultWord* fault;
  uint32_t column;
};

/// Several uploads' tasks, for one launch.
struct TaskLists {
  static constexpr uint32_t kMost = 32;

  const DecodeTask* tasks[kMost];
  uint32_t ends[kMost];  // Running totals.
  uint32_t count = 0;

  uint32_t total() const { return count == 0 ? 0 : ends[count - 1]; }

  void add(const DecodeTask* first, uint32_t size) {
    if (size == 0) return;
    tasks[count] = first;
    ends[count] = total() + size;
    ++count;
  }
};

/// A `Program` and its `WindowLayout`, on the device.
struct DeviceProgram {
  const Element* elements;
  const TensorPlan* tensors;
  const WindowColumn* columns;
  uint32_t tensor_count;
  uint32_t batch_rows;
  uint64_t batch_bytes;
};

void launch_decode(const TaskLists& lists, cudaStream_t stream);
void launch_gather(const DeviceProgram& program, const uint8_t* window, const Gather& job,
                   SlabFaults* faults, cudaStream_t stream);
/// Moves `faults` to pinned host memory, and clears them.
void launch_report(SlabFaults* faults, SlabFaults* host_copy, cudaStream_t stream);

}  // namespace stoker::cuda
