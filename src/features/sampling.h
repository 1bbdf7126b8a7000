#pragma once

#include "features/image_plan.h"
#include "formats/image/scanlines.h"

// Cropping, resizing, turning, flipping and layout, as one map from stored pixels to a tensor's
// row.
namespace stoker {

/// The stored pixels that one output pixel averages, along one axis.
struct Taps {
  int32_t first;
  int32_t end;
  float center;
  float falloff;

  /// A triangle as wide as the step, if that is more than a pixel. Not normalised.
  STOKER_SHARED float weight(int32_t pixel) const {
    return ::fmaxf(0, 1 - ::fabsf(static_cast<float>(pixel) + 0.5F - center) * falloff);
  }
};

/// One of the stored image's axes. Output `i` covers `step` pixels from `origin + i * step` on.
struct Axis {
  float origin = 0;
  float step = 1;
  /// Pixels outside [low, high) are not looked at.
  int32_t low = 0;
  int32_t high = 0;
  uint32_t outputs = 0;
  /// From one output to the next, in the tensor's values.
  int32_t stride = 0;

  STOKER_SHARED Taps taps(uint32_t output) const {
    const float center = origin + (static_cast<float>(output) + 0.5F) * step;
    const float reach = ::fmaxf(step, 1);
    const auto first = static_cast<int32_t>(::floorf(center - reach + 0.5F));
    const auto end = static_cast<int32_t>(::ceilf(center + reach - 0.5F));
    return {first > low ? first : low, end < high ? end : high, center, 1 / reach};
  }
};

struct Sampling {
  Axis x;
  Axis y;
  /// Where the first output goes, and the step to its next channel, in the tensor's values.
  int32_t start = 0;
  int32_t channel_stride = 1;
};

/// Decoded pixels, from a column and row of the stored image on.
struct Picture {
  const uint8_t* pixels = nullptr;
  uint32_t pitch = 0;
  uint32_t left = 0;
  uint32_t top = 0;
};

/// The stored pixels that are looked at.
image::Box box_of(const Sampling& sampling);

/// The image's size once it is turned upright, if the plan says to.
ImageSize upright_size(const ImagePlan& plan, const image::Header& header);

/// `key` decides the random crop and flip.
Sampling plan_sampling(const ImagePlan& plan, const image::Header& header, uint64_t key);

/// BT.601, in 16-bit fixed point.
STOKER_SHARED uint8_t luma(const uint8_t* rgb) {
  return static_cast<uint8_t>((19595U * rgb[0] + 38470U * rgb[1] + 7471U * rgb[2] + 0x8000) >> 16);
}

}  // namespace stoker
