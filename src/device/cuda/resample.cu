#include "device/cuda/resample.h"
#include "device/cuda/runtime.h"

namespace stoker::cuda {
namespace {

constexpr uint32_t kThreads = 256;
/// A thread makes this many pixels of one column, which share their taps across.
constexpr uint32_t kRowsEach = 8;

template <uint32_t kSources, uint32_t kChannels>
class Resampler {
 public:
  __device__ Resampler(const ResampleTask& task, const PixelFormat& format, uint32_t x)
      : task_(task),
        format_(format),
        value_bytes_(format.value_bytes),
        across_(task.sampling.x.taps(x)),
        start_(task.sampling.start + int64_t{task.sampling.x.stride} * x) {}

  __device__ void blend(uint32_t y) const {
    const Taps down = task_.sampling.y.taps(y);
    float sums[kChannels] = {};
    float total = 0;
#pragma unroll 1
    for (int32_t row = down.first; row < down.end; ++row) {
      const uint8_t* pixel = first_pixel(row);
      const float row_weight = down.weight(row);
      // Summing a row apart keeps rounding small when a pixel covers very many.
      float row_sums[kChannels] = {};
      float row_total = 0;
#pragma unroll 1
      for (int32_t column = across_.first; column < across_.end; ++column, pixel += kSources) {
        const float weight = across_.weight(column);
        row_total += weight;
        for (uint32_t c = 0; c < kChannels; ++c)
          row_sums[c] = fmaf(weight, level(pixel, c), row_sums[c]);
      }
      total = fmaf(row_weight, row_total, total);
      for (uint32_t c = 0; c < kChannels; ++c) sums[c] = fmaf(row_weight, row_sums[c], sums[c]);
    }
    for (uint32_t c = 0; c < kChannels; ++c)
      write(y, c, static_cast<uint8_t>(__fdividef(sums[c], total) + 0.5F));
  }

  /// For an image that keeps its scale.
  __device__ void copy(uint32_t y) const {
    const uint8_t* const pixel = first_pixel(static_cast<uint32_t>(task_.sampling.y.origin) + y);
    for (uint32_t c = 0; c < kChannels; ++c) write(y, c, level(pixel, c));
  }

 private:
  __device__ static uint8_t level(const uint8_t* pixel, uint32_t channel) {
    return kSources > kChannels ? luma(pixel) : __ldg(pixel + channel);
  }

  __device__ const uint8_t* first_pixel(uint32_t row) const {
    const Picture& picture = task_.picture;
    return picture.pixels +
           (picture.pitch * (row - picture.top) + kSources * (across_.first - picture.left));
  }

  __device__ void write(uint32_t y, uint32_t channel, uint8_t level) const {
    const Sampling& sampling = task_.sampling;
    const int64_t at =
        start_ + int64_t{sampling.y.stride} * y + int64_t{sampling.channel_stride} * channel;
    store_sized(task_.out + at * value_bytes_, value_bytes_, __ldg(&format_.bits[channel][level]));
  }

  const ResampleTask& task_;
  const PixelFormat& format_;
  uint32_t value_bytes_;
  Taps across_;
  int64_t start_;
};

__device__ bool keeps_scale(const Axis& axis) {
  return axis.step == 1 && axis.origin == floorf(axis.origin);
}

/// A row of blocks for each image.
template <uint32_t kSources, uint32_t kChannels>
__global__ void __launch_bounds__(kThreads)
    resample(const ResampleTask* __restrict__ tasks, const PixelFormat* __restrict__ format) {
  const ResampleTask task = tasks[blockIdx.y];
  const Sampling& sampling = task.sampling;
  const uint32_t number = blockIdx.x * kThreads + threadIdx.x;
  const uint32_t first = number / sampling.x.outputs * kRowsEach;
  const uint32_t end = min(first + kRowsEach, sampling.y.outputs);
  const Resampler<kSources, kChannels> resampler(task, *format, number % sampling.x.outputs);
  if (keeps_scale(sampling.x) && keeps_scale(sampling.y)) {
    for (uint32_t y = first; y < end; ++y) resampler.copy(y);
  } else {
    for (uint32_t y = first; y < end; ++y) resampler.blend(y);
  }
}

}  // namespace

void launch_resample(std::span<const ResampleTask> tasks, const Sampling& sampling,
                     const PixelFormat* format, uint32_t picture_channels, uint32_t channels,
                     cudaStream_t stream) {
  // Images that are stored on their sides have the axes the other way round.
  const uint64_t threads = std::max(sampling.x.outputs * divide_up(sampling.y.outputs, kRowsEach),
                                    sampling.y.outputs * divide_up(sampling.x.outputs, kRowsEach));
  const dim3 grid(static_cast<uint32_t>(divide_up(threads, kThreads)),
                  static_cast<uint32_t>(tasks.size()));
  const auto kernel = channels == 3           ? resample<3, 3>
                      : picture_channels == 3 ? resample<3, 1>
                                              : resample<1, 1>;
  kernel<<<grid, kThreads, 0, stream>>>(tasks.data(), format);
  check(cudaGetLastError(), "launch the resampling kernel");
}

}  // namespace stoker::cuda
