#include "device/cuda/jpeg_kernels.h"
#include "device/cuda/runtime.h"
#include "kernels/jpeg/convert_colors.h"
#include "kernels/jpeg/index_blocks.h"

namespace stoker::cuda {
namespace {

using jpeg::BlockMemory;
using jpeg::kIndexLanes;
using jpeg::Task;

constexpr uint32_t kColorThreads = 256;
constexpr uint32_t kQuadsEach = 4;

__global__ void __launch_bounds__(kIndexLanes) index_jpeg_blocks(const Task* __restrict__ tasks) {
  __shared__ jpeg::BlockIndexer<kIndexLanes>::Memory memory;
  jpeg::BlockIndexer<kIndexLanes>(tasks[blockIdx.x], memory).run();
}

__global__ void __launch_bounds__(BlockMemory::kLanes)
    decode_jpeg_blocks(const Task* __restrict__ tasks) {
  __shared__ BlockMemory memory;
  jpeg::decode_blocks(tasks[blockIdx.z], blockIdx.y, blockIdx.x, gridDim.x, memory);
}

__global__ void __launch_bounds__(kColorThreads)
    convert_jpeg_colors(const Task* __restrict__ tasks) {
  const Task task = tasks[blockIdx.y];
  for (uint32_t quad = blockIdx.x * kColorThreads + threadIdx.x;
       quad < task.rgb_quads * task.rgb_rows; quad += gridDim.x * kColorThreads) {
    jpeg::convert_colors(task, quad);
  }
}

/// How many thread blocks each image gets. One large image must not make many idle ones for all.
template <class Work>
uint32_t teams_for(std::span<const Task> tasks, uint32_t each, Work work) {
  uint64_t most = 0;
  uint64_t total = 0;
  for (const Task& task : tasks) {
    most = std::max<uint64_t>(most, work(task));
    total += work(task);
  }
  return static_cast<uint32_t>(divide_up(std::min(most, 2 * total / tasks.size()), each));
}

}  // namespace

void launch_jpeg_stages(std::span<const Task> tasks, const Task* on_device, cudaStream_t stream) {
  const auto images = static_cast<uint32_t>(tasks.size());
  index_jpeg_blocks<<<images, kIndexLanes, 0, stream>>>(on_device);

  const bool is_gray = tasks.front().is_gray();
  const uint32_t teams = teams_for(tasks, BlockMemory::kLanes,
                                   [](const Task& task) { return task.planes[0].blocks(); });
  decode_jpeg_blocks<<<dim3(teams, is_gray ? 1 : 3, images), BlockMemory::kLanes, 0, stream>>>(
      on_device);
  if (!is_gray) {
    const uint32_t color_teams = teams_for(tasks, kColorThreads * kQuadsEach, [](const Task& task) {
      return task.rgb_quads * task.rgb_rows;
    });
    convert_jpeg_colors<<<dim3(color_teams, images), kColorThreads, 0, stream>>>(on_device);
  }
  check(cudaGetLastError(), "launch the JPEG kernels");
}

}  // namespace stoker::cuda
