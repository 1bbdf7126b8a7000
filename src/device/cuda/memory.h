#pragma once

#include <span>

#include "device/cuda/runtime.h"
#include "device/gpu/runtime.h"

namespace stoker::cuda {

using gpu::kGranularity;

/// `bytes` is a multiple of `kGranularity`. Kernels can address pinned memory too. Device memory is
/// open to `peers` as well.
std::unique_ptr<Memory> allocate(CUcontext context, int device, Space space, uint64_t bytes,
                                 std::span<const int> peers = {});

}  // namespace stoker::cuda
