#include "features/sampling.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace stoker {
namespace {

/// What the output takes from one axis of the upright image.
struct Cut {
  double origin;
  double step;
  uint32_t low;
  uint32_t high;
};

struct Cuts {
  Cut across;
  Cut down;
};

class Dice {
 public:
  explicit Dice(uint64_t key) : key_(key) {}

  uint32_t below(uint32_t limit) { return static_cast<uint32_t>(next() % limit); }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53;
  }

 private:
  uint64_t next() { return random_at(key_, throws_++); }

  uint64_t key_;
  uint64_t throws_ = 0;
};

Cut stretch(uint32_t first, uint32_t pixels, uint32_t outputs) {
  return {static_cast<double>(first), static_cast<double>(pixels) / outputs, first, first + pixels};
}

// DALI scales both sides alike about the centre, and rounds an odd margin up.
Cut middle_as_dali(uint32_t pixels, double step, uint32_t outputs) {
  const double scaled = std::round(pixels / step);
  const double margin = std::round((scaled - outputs) / 2);
  return {pixels / 2.0 + (margin - scaled / 2) * step, step, 0, pixels};
}

// torchvision truncates the longer side, and ties in the margin go to even.
Cuts center_crop(const CenterCrop& crop, ImageSize image, ImageSize size) {
  double height = std::nearbyint(size.height / crop.fraction);
  double width = std::nearbyint(size.width / crop.fraction);
  if (crop.rounding == CropRounding::kDali) {
    const double step = std::min(image.height / height, image.width / width);
    return {middle_as_dali(image.width, step, size.width),
            middle_as_dali(image.height, step, size.height)};
  }
  if (height * image.width >= width * image.height) {
    width = std::floor(height * image.width / image.height);
  } else {
    height = std::floor(width * image.height / image.width);
  }
  const auto middle = [](uint32_t pixels, double scaled, uint32_t outputs) {
    const double step = pixels / scaled;
    return Cut{std::nearbyint((scaled - outputs) / 2) * step, step, 0, pixels};
  };
  return {middle(image.width, width, size.width), middle(image.height, height, size.height)};
}

Cuts random_crop(const RandomResizedCrop& crop, ImageSize image, ImageSize size, Dice& dice) {
  constexpr int kTries = 10;
  for (int i = 0; i < kTries; ++i) {
    const double area = dice.between(crop.scale[0], crop.scale[1]) * image.height * image.width;
    const double ratio = std::exp(dice.between(std::log(crop.ratio[0]), std::log(crop.ratio[1])));
    const double across = std::nearbyint(std::sqrt(area * ratio));
    const double down = std::nearbyint(std::sqrt(area / ratio));
    if (across < 1 || across > image.width || down < 1 || down > image.height) continue;
    const auto width = static_cast<uint32_t>(across);
    const auto height = static_cast<uint32_t>(down);
    return {stretch(dice.below(image.width - width + 1), width, size.width),
            stretch(dice.below(image.height - height + 1), height, size.height)};
  }
  // Failing that, the largest central box of an allowed ratio.
  const auto central = [](uint32_t pixels, double most, uint32_t outputs) {
    const auto kept = static_cast<uint32_t>(std::clamp<double>(std::nearbyint(most), 1, pixels));
    return stretch((pixels - kept) / 2, kept, outputs);
  };
  return {central(image.width, image.height * crop.ratio[1], size.width),
          central(image.height, image.width / crop.ratio[0], size.height)};
}

Cuts choose_cuts(const ImagePlan& plan, ImageSize image, Dice& dice) {
  if (const auto* center = std::get_if<CenterCrop>(&plan.feature.crop)) {
    return center_crop(*center, image, plan.size);
  }
  if (const auto* random = std::get_if<RandomResizedCrop>(&plan.feature.crop)) {
    return random_crop(*random, image, plan.size, dice);
  }
  return {stretch(0, image.width, plan.size.width), stretch(0, image.height, plan.size.height)};
}

/// How the upright image's axes run in the stored one.
struct Orientation {
  bool transposed;
  bool mirrored_across;
  bool mirrored_down;
};

Orientation orientation_of(const ImagePlan& plan, const image::Header& header) {
  const int code = plan.feature.exif ? header.orientation : 1;
  return {code >= 5, code % 4 >= 2, code % 4 == 3 || code % 4 == 0};
}

}  // namespace

image::Box box_of(const Sampling& sampling) {
  const Axis& x = sampling.x;
  const Axis& y = sampling.y;
  return {static_cast<uint32_t>(x.taps(0).first), static_cast<uint32_t>(y.taps(0).first),
          static_cast<uint32_t>(x.taps(x.outputs - 1).end),
          static_cast<uint32_t>(y.taps(y.outputs - 1).end)};
}

ImageSize upright_size(const ImagePlan& plan, const image::Header& header) {
  if (orientation_of(plan, header).transposed) return {header.width, header.height};
  return {header.height, header.width};
}

Sampling plan_sampling(const ImagePlan& plan, const image::Header& header, uint64_t key) {
  Dice dice(key);
  const bool flips = dice.below(2) == 1 && plan.feature.flip;
  const Orientation orientation = orientation_of(plan, header);
  const ImageSize image = upright_size(plan, header);
  const Cuts cuts = choose_cuts(plan, image, dice);

  const auto [height, width] = plan.size;
  const bool is_planar = plan.feature.layout == ImageLayout::kChw;
  const uint32_t pixel_stride = is_planar ? 1 : plan.format.channels;
  Sampling sampling{
      .x = {}, .y = {}, .channel_stride = static_cast<int32_t>(is_planar ? height * width : 1)};
  const auto to_axis = [&](Cut cut, uint32_t pixels, uint32_t outputs, uint32_t stride,
                           bool is_mirrored, bool is_flipped) {
    if (is_mirrored) {
      cut = {pixels - cut.origin - outputs * cut.step, cut.step, pixels - cut.high,
             pixels - cut.low};
    }
    const bool runs_back = is_mirrored != is_flipped;
    if (runs_back) sampling.start += static_cast<int32_t>((outputs - 1) * stride);
    return Axis{static_cast<float>(cut.origin),
                static_cast<float>(cut.step),
                static_cast<int32_t>(cut.low),
                static_cast<int32_t>(cut.high),
                outputs,
                static_cast<int32_t>(stride) * (runs_back ? -1 : 1)};
  };
  sampling.x =
      to_axis(cuts.across, image.width, width, pixel_stride, orientation.mirrored_across, flips);
  sampling.y = to_axis(cuts.down, image.height, height, pixel_stride * width,
                       orientation.mirrored_down, false);
  if (orientation.transposed) std::swap(sampling.x, sampling.y);
  return sampling;
}

}  // namespace stoker
