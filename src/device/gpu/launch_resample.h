#pragma once

#include <span>

#include "device/gpu/runtime.h"

namespace stoker::gpu {

/// The tasks and the format are on the device, and each task has as many outputs as `sampling`.
/// Pictures are interleaved RGB, or may be luma if the rows have one channel.
inline void launch_resample(std::span<const ResampleTask> tasks, const Sampling& sampling,
                            const PixelFormat* format, uint32_t picture_channels, uint32_t channels,
                            Stream& stream) {
  const auto launch = [&]<class Kernel>(std::type_identity<Kernel>) {
    stream.launch(Kernel{tasks.data(), format, static_cast<uint32_t>(tasks.size()),
                         sampling.x.outputs, sampling.y.outputs});
  };
  if (channels == 3) return launch(std::type_identity<Resample<3, 3>>());
  if (picture_channels == 3) return launch(std::type_identity<Resample<3, 1>>());
  launch(std::type_identity<Resample<1, 1>>());
}

}  // namespace stoker::gpu
