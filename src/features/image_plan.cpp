#include "features/image_plan.h"

#include <algorithm>

#include "base/text.h"
#include "formats/image/header.h"

namespace stoker {
namespace {

void check_geometry(const Image& image) {
  const auto require = [&](bool condition, const std::string& cause) {
    if (!condition) refuse_column(image.name, cause);
  };
  require(image.size || std::holds_alternative<std::monostate>(image.crop), "a crop needs a size");
  if (image.size) {
    const auto [height, width] = *image.size;
    require(std::min(height, width) >= 1 && std::max(height, width) <= image::kLongestSide &&
                uint64_t{height} * width <= image::kMostPixels,
            concat("size must be from 1 to ", image::kLongestSide, " pixels a side, and at most ",
                   image::kMostPixels, " in all"));
  }
  if (const auto* center = std::get_if<CenterCrop>(&image.crop)) {
    require(center->fraction >= 1e-3 && center->fraction <= 1, "fraction must be from 0.001 to 1");
  }
  if (const auto* random = std::get_if<RandomResizedCrop>(&image.crop)) {
    const auto is_range = [](const std::array<double, 2>& ends) {
      return ends[0] > 0 && ends[0] <= ends[1] && std::isfinite(ends[1]);
    };
    require(is_range(random->scale) && random->scale[1] <= 1,
            "scale must be a rising pair above 0 and up to 1");
    require(is_range(random->ratio), "ratio must be a rising pair above 0");
  }
}

void check_normalisation(const Image& image, uint32_t channels) {
  for (const std::vector<double>* values : {&image.mean, &image.std}) {
    if (values->size() > 1 && values->size() != channels) {
      refuse_column(image.name, concat("mean and std need one value, or one for each of ", channels,
                                       " channel(s), not ", values->size()));
    }
    // A mean of 0 and a std of 1 change nothing, on either scale.
    const auto is_small = [](double value) { return std::fabs(value) <= 1; };
    const auto is_fraction = [](double value) { return value > 0 && value < 1; };
    if (std::ranges::all_of(*values, is_small) && std::ranges::any_of(*values, is_fraction)) {
      refuse_column(image.name,
                    "mean and std are on the pixels' scale of 0 to 255, and these look like values "
                    "for 0 to 1: multiply them by 255");
    }
  }
  if ((!image.mean.empty() || !image.std.empty()) && !is_float(image.dtype)) {
    refuse_column(image.name, "mean and std need a float dtype, such as dtype='float32'");
  }
}

std::optional<double> of_channel(const std::vector<double>& values, uint32_t channel) {
  if (values.empty()) return std::nullopt;
  return values[values.size() == 1 ? 0 : channel];
}

}  // namespace

ImagePlan::ImagePlan(const Image& image, const ProgramOptions& options)
    : feature(image),
      size(image.size.value_or(ImageSize{1, 1})),
      dtype(deliverable(image.dtype, options)),
      format{image.color == Color::kGray ? 1U : 3U, size_of(dtype)} {
  check_geometry(image);
  check_normalisation(image, format.channels);
  for (uint32_t channel = 0; channel < format.channels; ++channel) {
    const ValueOptions value{.mean = of_channel(image.mean, channel),
                             .std = of_channel(image.std, channel),
                             .dtype = dtype};
    const Element element =
        plan_values({image.name, "uint8", DType::kUInt8}, value, options).element;
    FaultKind fault = FaultKind::kNone;
    for (uint32_t level = 0; level < 256; ++level) {
      format.bits[channel][level] = evaluate(element, level, false, false, fault);
    }
    if (fault != FaultKind::kNone) {
      refuse_column(image.name, concat(name_of(dtype), " cannot hold pixels from 0 to 255"));
    }
  }
}

std::array<int64_t, 4> ImagePlan::shape(int64_t rows) const {
  if (feature.layout == ImageLayout::kChw) return {rows, format.channels, size.height, size.width};
  return {rows, size.height, size.width, format.channels};
}

}  // namespace stoker
