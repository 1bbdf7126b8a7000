#pragma once

#include <span>

#include "device/backend.h"
#include "device/cuda/runtime.h"

namespace stoker::cuda {

constexpr uint64_t kGranularity = 2 * kMiB;

/// `bytes` is a multiple of `kGranularity`. Kernels can address pinned memory too. Device memory is
/// open to `peers` as well.
std::unique_ptr<Memory> allocate(CUcontext context, int device, Space space, uint64_t bytes,
                                 std::span<const int> peers = {});

}  // namespace stoker::cuda
