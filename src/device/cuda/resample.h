#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "features/sampling.h"

namespace stoker::cuda {

/// A decoded image, and the row that it becomes.
struct ResampleTask {
  Picture picture;
  uint8_t* out;
  Sampling sampling;
};

/// Crops, resizes, flips, converts, normalises and casts in one pass. The tasks and the format are
/// on the device, and each has as many outputs as `sampling`. Pictures are interleaved RGB, or may
/// be luma if the rows have one channel.
void launch_resample(std::span<const ResampleTask> tasks, const Sampling& sampling,
                     const PixelFormat* format, uint32_t picture_channels, uint32_t channels,
                     cudaStream_t stream);

}  // namespace stoker::cuda
