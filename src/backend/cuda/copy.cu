#include "backend/cuda/kernels.h"
#include "backend/cuda/runtime.h"

namespace stoker::cuda {
namespace {

/// Enough loads in flight to fill the bus. Each block has a byte of the word that says it is done.
constexpr uint32_t kThreads = 512;
constexpr uint32_t kBlocksEach = sizeof Staged::kCopied;

__global__ void __launch_bounds__(kThreads) copy_uploads(const __grid_constant__ Uploads uploads) {
  const Upload& upload = uploads.items[blockIdx.y];
  const auto* __restrict__ from = reinterpret_cast<const uint4*>(upload.staged.pinned);
  auto* __restrict__ to = reinterpret_cast<uint4*>(upload.device);
  const auto count = static_cast<uint32_t>(divide_up(upload.staged.bytes, sizeof(uint4)));
#pragma unroll 4
  for (uint32_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += kBlocksEach * kThreads) {
    to[i] = from[i];
  }
  __syncthreads();
  if (threadIdx.x == 0) static_cast<volatile uint8_t*>(upload.staged.pinned)[blockIdx.x] = 1;
}

}  // namespace

void launch_copy(const Uploads& uploads, cudaStream_t stream) {
  copy_uploads<<<dim3(kBlocksEach, uploads.count), kThreads, 0, stream>>>(uploads);
  check(cudaGetLastError(), "launch the copying kernel");
}

}  // namespace stoker::cuda
