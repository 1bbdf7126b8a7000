#pragma once

#include "device/gpu/runtime.h"

// The way into this folder. In a CPU-only build, device/no_cuda.cpp has these refuse.
namespace stoker::cuda {

/// Throws an `Error` that says why the GPU cannot be used, if so. Makes no context.
void require(int index);
/// The same, but it makes the GPU's context if there is none.
gpu::Runtime& open(int index);

}  // namespace stoker::cuda
