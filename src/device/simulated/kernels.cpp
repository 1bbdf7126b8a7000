#include "device/simulated/kernels.h"

#include <array>

#include "kernels/all.h"
#include "stoker/error.h"

namespace stoker::simulated {
namespace {

template <class Kernel>
WorkQueue::Work bind(const void* arguments, const gpu::Grid& grid) {
  using Shared = typename Kernel::Shared;  // NOLINT(readability-redundant-typename): for Clang 14.
  // CUDA's limits.
  static_assert(sizeof(Kernel) <= 4 * kKiB && sizeof(Shared) <= 48 * kKiB);
  static_assert(Kernel::kThreads <= 1024 && std::is_trivially_copyable_v<Kernel>);

  return [kernel = *static_cast<const Kernel*>(arguments), grid](Jitter& jitter) {
    const auto blocks = static_cast<uint32_t>(grid.blocks());
    const Permutation order(blocks, jitter.below(UINT64_MAX));
    const uint64_t pause_at = jitter.below(blocks);
    const auto shared = std::make_unique<Shared>();
    for (uint32_t i = 0; i < blocks; ++i) {
      if (i == pause_at) jitter.maybe_pause();
      std::memset(static_cast<void*>(shared.get()), kPoison, sizeof(Shared));
      const uint32_t block = order(i);
      kernel(Team(Kernel::kThreads),
             {block % grid.x, block / grid.x % grid.y, block / grid.x / grid.y, grid}, *shared);
    }
  };
}

template <class... Kernels>
constexpr auto binders(gpu::KernelList<Kernels...> /*list*/) {
  return std::array{&bind<Kernels>...};
}

}  // namespace

WorkQueue::Work kernel_work(uint32_t number, const void* kernel, const gpu::Grid& grid) {
  if (grid.y > UINT16_MAX || grid.z > UINT16_MAX || grid.blocks() > INT32_MAX)
    throw Error("the simulated GPU could not launch a kernel: it has too many thread blocks");
  static constexpr auto kBinders = binders(gpu::AllKernels());
  return kBinders.at(number)(kernel, grid);
}

}  // namespace stoker::simulated
