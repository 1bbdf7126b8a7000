#pragma once

#include <cuda_runtime_api.h>

#include "kernels/kernel.h"

namespace stoker::cuda {

/// `kernel` is of the type that has `number` in `gpu::AllKernels`.
void launch_kernel(uint32_t number, const void* kernel, const gpu::Grid& grid, cudaStream_t stream);

}  // namespace stoker::cuda
