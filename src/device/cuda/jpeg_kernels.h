#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "kernels/jpeg/task.h"

namespace stoker::cuda {

/// Queues the stages of decoding. `on_device` is the device's copy of the tasks.
void launch_jpeg_stages(std::span<const jpeg::Task> tasks, const jpeg::Task* on_device,
                        cudaStream_t stream);

}  // namespace stoker::cuda
