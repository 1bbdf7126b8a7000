#include <algorithm>
#include <array>

#include "device/cuda/kernels.h"
#include "kernels/all.h"

namespace stoker::cuda {
namespace {

#if __CUDA_ARCH__ == 750
constexpr uint32_t kMostResidentThreads = 1024;
#else
constexpr uint32_t kMostResidentThreads = 1536;
#endif

/// Zero leaves it to the compiler.
template <class Kernel>
constexpr uint32_t kResidentBlocks = 0;
template <class Kernel>
  requires(Kernel::kResidentBlocks > 0)
constexpr uint32_t kResidentBlocks<Kernel> =
    std::min(Kernel::kResidentBlocks, kMostResidentThreads / Kernel::kThreads);

template <class Kernel>
__device__ __forceinline__ void run_block(const Kernel& kernel) {
  __shared__ typename Kernel::Shared shared;
  kernel(Team(Kernel::kThreads),
         {blockIdx.x, blockIdx.y, blockIdx.z, {gridDim.x, gridDim.y, gridDim.z}}, shared);
}

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads, kResidentBlocks<Kernel>)
    run(const __grid_constant__ Kernel kernel) {
  run_block(kernel);
}

/// The compiler heeds `__restrict__` only on a parameter.
template <class Kernel, class Value>
__global__ void __launch_bounds__(Kernel::kThreads, kResidentBlocks<Kernel>)
    run(Kernel kernel, const Value* __restrict__ read_only) {
  kernel.read_only = read_only;
  run_block(kernel);
}

template <class Kernel>
void launch(const void* arguments, dim3 grid, cudaStream_t stream) {
  const Kernel& kernel = *static_cast<const Kernel*>(arguments);
  if constexpr (requires { kernel.read_only; }) {
    run<<<grid, Kernel::kThreads, 0, stream>>>(kernel, kernel.read_only);
  } else {
    run<<<grid, Kernel::kThreads, 0, stream>>>(kernel);
  }
}

template <class... Kernels>
constexpr auto launchers(gpu::KernelList<Kernels...> /*list*/) {
  return std::array{&launch<Kernels>...};
}

}  // namespace

void launch_kernel(uint32_t number, const void* kernel, const gpu::Grid& grid,
                   cudaStream_t stream) {
  static constexpr auto kLaunchers = launchers(gpu::AllKernels());
  kLaunchers[number](kernel, {grid.x, grid.y, grid.z}, stream);
}

}  // namespace stoker::cuda
