#pragma once

#include "backend/backend.h"
#include "backend/cuda/runtime.h"

namespace stoker::cuda {

constexpr uint64_t kGranularity = 2 * kMiB;

/// `bytes` is a multiple of `kGranularity`. Kernels can address pinned memory too.
std::unique_ptr<Memory> allocate(CUcontext context, int device, Space space, uint64_t bytes);

}  // namespace stoker::cuda
