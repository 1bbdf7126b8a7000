#pragma once

#include <algorithm>
#include <cmath>

#include "features/sampling.h"
#include "kernels/kernel.h"

namespace stoker::gpu {

/// A decoded image, and the row that it becomes.
struct ResampleTask {
  Picture picture;
  uint8_t* out;
  Sampling sampling;
};

/// Makes the pixels of one column of an image's output, which share their taps across.
template <uint32_t kSources, uint32_t kChannels>
class Resampler {
 public:
  STOKER_SHARED Resampler(const ResampleTask& task, const PixelFormat& format, uint32_t x)
      : task_(task),
        format_(format),
        value_bytes_(format.value_bytes),
        across_(task.sampling.x.taps(x)),
        start_(task.sampling.start + int64_t{task.sampling.x.stride} * x) {}

  STOKER_SHARED void blend(uint32_t y) const {
    const Taps down = task_.sampling.y.taps(y);
    float sums[kChannels] = {};
    float total = 0;
    STOKER_NO_UNROLL
    for (int32_t row = down.first; row < down.end; ++row) {
      const uint8_t* pixel = first_pixel(row);
      const float row_weight = down.weight(row);
      // Summing a row apart keeps rounding small when a pixel covers very many.
      float row_sums[kChannels] = {};
      float row_total = 0;
      STOKER_NO_UNROLL
      for (int32_t column = across_.first; column < across_.end; ++column, pixel += kSources) {
        const float weight = across_.weight(column);
        row_total += weight;
        for (uint32_t c = 0; c < kChannels; ++c)
          row_sums[c] = fmaf(weight, level(pixel, c), row_sums[c]);
      }
      total = fmaf(row_weight, row_total, total);
      for (uint32_t c = 0; c < kChannels; ++c) sums[c] = fmaf(row_weight, row_sums[c], sums[c]);
    }
    for (uint32_t c = 0; c < kChannels; ++c) {
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): levels are never negative.
      write(y, c, static_cast<uint8_t>(divide(sums[c], total) + 0.5F));
    }
  }

  /// For an image that keeps its scale.
  STOKER_SHARED void copy(uint32_t y) const {
    const uint8_t* const pixel = first_pixel(static_cast<uint32_t>(task_.sampling.y.origin) + y);
    for (uint32_t c = 0; c < kChannels; ++c) write(y, c, level(pixel, c));
  }

 private:
  STOKER_SHARED static float divide(float sum, float total) {
#ifdef __CUDA_ARCH__
    return __fdividef(sum, total);
#else
    return sum / total;
#endif
  }

  STOKER_SHARED static uint8_t level(const uint8_t* pixel, uint32_t channel) {
    return kSources > kChannels ? luma(pixel) : load_read_only(pixel + channel);
  }

  STOKER_SHARED const uint8_t* first_pixel(uint32_t row) const {
    const Picture& picture = task_.picture;
    return picture.pixels +
           (picture.pitch * (row - picture.top) + kSources * (across_.first - picture.left));
  }

  STOKER_SHARED void write(uint32_t y, uint32_t channel, uint8_t level) const {
    const Sampling& sampling = task_.sampling;
    const int64_t at =
        start_ + int64_t{sampling.y.stride} * y + int64_t{sampling.channel_stride} * channel;
    store_sized(task_.out + at * value_bytes_, value_bytes_,
                load_read_only(&format_.bits[channel][level]));
  }

  const ResampleTask& task_;
  const PixelFormat& format_;
  uint32_t value_bytes_;
  Taps across_;
  int64_t start_;
};

/// Crops, resizes, flips, converts, normalises and casts in one pass, with a row of blocks for each
/// image. Pictures have `kSources` interleaved channels, and rows have `kChannels`.
template <uint32_t kSources, uint32_t kChannels>
struct Resample {
  static constexpr uint32_t kThreads = 256;
  /// A thread makes this many pixels.
  static constexpr uint32_t kRowsEach = 8;
  using Shared = NoSharedMemory;

  Grid grid() const {
    // Images that are stored on their sides have the axes the other way round.
    const uint64_t threads =
        std::max(width * divide_up(height, kRowsEach), height * divide_up(width, kRowsEach));
    return {blocks_for(threads, kThreads), images};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    const ResampleTask task = read_only[block.y];
    const Sampling& sampling = task.sampling;
    team.each_unsynced([&](uint32_t thread) {
      const uint32_t number = block.x * kThreads + thread;
      const uint32_t first = number / sampling.x.outputs * kRowsEach;
      const uint32_t end = std::min(first + kRowsEach, sampling.y.outputs);
      const Resampler<kSources, kChannels> resampler(task, *format, number % sampling.x.outputs);
      if (keeps_scale(sampling.x) && keeps_scale(sampling.y)) {
        for (uint32_t y = first; y < end; ++y) resampler.copy(y);
      } else {
        for (uint32_t y = first; y < end; ++y) resampler.blend(y);
      }
    });
  }

  STOKER_SHARED static bool keeps_scale(const Axis& axis) {
    return axis.step == 1 && axis.origin == ::floorf(axis.origin);
  }

  const ResampleTask* read_only;
  const PixelFormat* format;
  uint32_t images;
  /// Of the outputs.
  uint32_t width;
  uint32_t height;
};

}  // namespace stoker::gpu
