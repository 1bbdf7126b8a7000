#pragma once

#include "device/simulated/work_queue.h"
#include "kernels/kernel.h"

namespace stoker::simulated {

/// Fills memory that is fresh or freed. As a number it is huge, and as an offset far out of range.
constexpr uint8_t kPoison = 0xa5;

/// Copies `kernel`, which is of the type that has `number` in `gpu::AllKernels`. Throws an `Error`
/// for a grid that CUDA would refuse.
WorkQueue::Work kernel_work(uint32_t number, const void* kernel, const gpu::Grid& grid);

}  // namespace stoker::simulated
