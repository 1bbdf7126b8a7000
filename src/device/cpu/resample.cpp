#include "device/cpu/resample.h"

#include <algorithm>
#include <vector>

#include "base/host_memory.h"
#include "device/cpu/kernels.h"
#include "device/cpu/portable_isa.h"
#include "formats/image/scanlines.h"

namespace stoker::cpu {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Integers = int32_t __attribute__((vector_size(16)));

uint32_t most_taps(const Axis& axis) {
  return static_cast<uint32_t>(2 * std::max(axis.step, 1.F)) + 2;
}

void write_weights(const Taps& taps, float* weights) {
  float sum = 0;
  for (int32_t i = taps.first; i < taps.end; ++i) sum += weights[i - taps.first] = taps.weight(i);
  for (int32_t i = taps.first; i < taps.end; ++i) weights[i - taps.first] /= sum;
}

/// Filters down the columns first, since that vectorises over whole rows, and then across.
template <class Value, uint32_t kChannels>
class Resampler {
 public:
  Resampler(const ImageJob& job, const PixelFormat& format)
      : x_(job.sampling.x),
        y_(job.sampling.y),
        channel_stride_(job.sampling.channel_stride),
        box_(box_of(job.sampling)),
        width_(box_.right - box_.left),
        scanlines_(image::open_scanlines(job.encoded, job.header, box_)),
        next_row_(static_cast<int32_t>(box_.top)),
        ring_rows_(most_taps(y_)),
        ring_(ring_rows_ * width_ * kChannels),
        rgb_(kChannels == 1 ? 3 * width_ : 0),
        row_weights_(ring_rows_) {
    for (uint32_t c = 0; c < kChannels; ++c) {
      for (uint32_t i = 0; i < 256; ++i) values_[c][i] = static_cast<Value>(format.bits[c][i]);
    }
    plan_columns();
  }

  STOKER_SHARED void run(Value* out, const CancelFlag& cancelled) {
    for (uint32_t row = 0; row < y_.outputs; ++row, out += y_.stride) {
      const Taps taps = y_.taps(row);
      while (next_row_ < taps.end) {
        stop_if(cancelled);
        read_row();
      }
      if (taps.end - taps.first == 1 && column_taps_ == 1) {
        copy_across(ring_row(taps.first), out);
      } else {
        filter_down(taps);
        filter_across(out);
      }
    }
    scanlines_->finish();
  }

 private:
  // Every output gets as many taps as the most that any has, which spares the loop a branch.
  void plan_columns() {
    for (uint32_t i = 0; i < x_.outputs; ++i) {
      column_taps_ = std::max<size_t>(column_taps_, x_.taps(i).end - x_.taps(i).first);
    }
    column_weights_.resize(x_.outputs * column_taps_);
    for (uint32_t i = 0; i < x_.outputs; ++i) {
      const Taps taps = x_.taps(i);
      column_starts_.push_back((taps.first - box_.left) * kChannels);
      write_weights(taps, &column_weights_[i * column_taps_]);
    }
    blend_.resize((width_ + column_taps_) * kChannels + 1);
  }

  uint8_t* ring_row(int32_t row) { return &ring_[row % ring_rows_ * width_ * kChannels]; }

  STOKER_SHARED void read_row() {
    uint8_t* __restrict const row = ring_row(next_row_++);
    if (kChannels == 3) return scanlines_->read(row);
    scanlines_->read(rgb_.data());
    const uint8_t* const rgb = rgb_.data();
    for (size_t x = 0, width = width_; x < width; ++x) row[x] = luma(rgb + 3 * x);
  }

  STOKER_SHARED void filter_down(const Taps& taps) {
    write_weights(taps, row_weights_.data());
    const size_t count = width_ * kChannels;
    float* __restrict const blend = blend_.data();
    std::fill_n(blend, count, 0.F);
    for (int32_t row = taps.first; row < taps.end; ++row) {
      const uint8_t* const levels = ring_row(row);
      const float weight = row_weights_[row - taps.first];
      for (size_t i = 0; i < count; ++i) blend[i] += weight * static_cast<float>(levels[i]);
    }
  }

  STOKER_SHARED void filter_across(Value* out) const {
    switch (column_taps_) {
      case 2:
        return filter_across(out, 2);
      case 3:
        return filter_across(out, 3);
      case 4:
        return filter_across(out, 4);
      default:
        return filter_across(out, column_taps_);
    }
  }

  STOKER_SHARED void filter_across(Value* __restrict out, size_t taps) const {
    const float* weights = column_weights_.data();
    for (const uint32_t start : column_starts_) {
      const float* const from = blend_.data() + start;
      if constexpr (kChannels == 1) {
        float sum = 0.5F;
        for (size_t i = 0; i < taps; ++i) sum += weights[i] * from[i];
        *out = values_[0][static_cast<uint8_t>(sum)];
      } else {
        Floats sum = {0.5F, 0.5F, 0.5F, 0.5F};
        for (size_t i = 0; i < taps; ++i) sum += weights[i] * load<Floats>(from + 3 * i);
        const Integers levels = __builtin_convertvector(sum, Integers);
        for (int c = 0; c < 3; ++c) out[c * channel_stride_] = values_[c][levels[c] & 0xff];
      }
      weights += taps;
      out += x_.stride;
    }
  }

  STOKER_SHARED void copy_across(const uint8_t* levels, Value* __restrict out) const {
    for (const uint32_t start : column_starts_) {
      for (uint32_t c = 0; c < kChannels; ++c)
        out[c * channel_stride_] = values_[c][levels[start + c]];
      out += x_.stride;
    }
  }

  Axis x_;
  Axis y_;
  int64_t channel_stride_;
  image::Box box_;
  size_t width_;
  Value values_[kChannels][256];

  std::unique_ptr<image::Scanlines> scanlines_;
  int32_t next_row_;
  size_t ring_rows_;
  LargeVector<uint8_t> ring_;
  std::vector<uint8_t> rgb_;

  std::vector<float> row_weights_;
  std::vector<float> blend_;
  size_t column_taps_ = 1;
  std::vector<uint32_t> column_starts_;
  std::vector<float> column_weights_;
};

#ifdef __x86_64__
template <class Resampler, class Value>
__attribute__((target("avx2"))) void run_with_avx2(Resampler& resampler, Value* out,
                                                   const CancelFlag& cancelled) {
  resampler.run(out, cancelled);
}
#endif

template <class Value, uint32_t kChannels>
void render(const ImageJob& job, const PixelFormat& format, uint8_t* out,
            const CancelFlag& cancelled) {
  Resampler<Value, kChannels> resampler(job, format);
  Value* const first = reinterpret_cast<Value*>(out) + job.sampling.start;
#ifdef __x86_64__
  // Not asked for each image, since another thread may be changing the environment.
  static const bool kUseAvx2 = may_use_avx2();
  if (kUseAvx2) return run_with_avx2(resampler, first, cancelled);
#endif
  resampler.run(first, cancelled);
}

}  // namespace

void render_image(const ImageJob& job, const PixelFormat& format, uint8_t* out,
                  const CancelFlag& cancelled) {
  with_size(format.value_bytes, [&]<class Value>(Value) {
    (format.channels == 1 ? render<Value, 1> : render<Value, 3>)(job, format, out, cancelled);
  });
}

uint64_t render_bytes(const ImageJob& job) {
  const Axis& x = job.sampling.x;
  const uint64_t row = 3 * (uint64_t{job.header.width} + most_taps(x));
  return image::scanlines_bytes(job.header) + row * (most_taps(job.sampling.y) + 5) +
         4 * uint64_t{x.outputs} * (most_taps(x) + 2) + 4 * most_taps(job.sampling.y);
}

}  // namespace stoker::cpu
