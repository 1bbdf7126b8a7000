#include <algorithm>

#include "device/cuda/kernels.h"
#include "device/cuda/runtime.h"

namespace stoker::cuda {
namespace {

/// Just enough loads are in flight to fill the bus. More would only queue, and every other kernel's
/// launch and completion would wait behind them.
constexpr uint32_t kThreads = 256;
constexpr uint32_t kLoads = 4;
constexpr uint32_t kAtOnce = 2;
/// Each block has a byte of the word that says an upload is done.
constexpr uint32_t kBlocksEach = sizeof Staged::kCopied;

__global__ void __launch_bounds__(kThreads) copy_uploads(const __grid_constant__ Uploads uploads) {
  constexpr uint32_t kStride = kBlocksEach * kThreads;
  for (uint32_t number = blockIdx.y; number < uploads.count; number += gridDim.y) {
    const Upload& upload = uploads.items[number];
    const auto* const from = reinterpret_cast<const uint4*>(upload.staged.pinned);
    auto* const to = reinterpret_cast<uint4*>(upload.device);
    const auto count = static_cast<uint32_t>(divide_up(upload.staged.bytes, sizeof(uint4)));
    for (uint32_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kLoads * kStride) {
      uint4 loaded[kLoads];
      for (uint32_t k = 0; k < kLoads; ++k) {
        if (i + k * kStride < count) loaded[k] = from[i + k * kStride];
      }
      for (uint32_t k = 0; k < kLoads; ++k) {
        if (i + k * kStride < count) to[i + k * kStride] = loaded[k];
      }
    }
    __syncthreads();
    if (threadIdx.x == 0) static_cast<volatile uint8_t*>(upload.staged.pinned)[blockIdx.x] = 1;
  }
}

}  // namespace

void launch_copy(const Uploads& uploads, cudaStream_t stream) {
  const dim3 grid(kBlocksEach, std::min(uploads.count, kAtOnce));
  copy_uploads<<<grid, kThreads, 0, stream>>>(uploads);
  check(cudaGetLastError(), "launch the copying kernel");
}

}  // namespace stoker::cuda
