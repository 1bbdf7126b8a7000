#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace stoker::python {

void bind_image(nb::module_& module) {
  using namespace nb::literals;
  using Pair = std::array<double, 2>;
  nb::enum_<Color>(module, "Color").value("rgb", Color::kRgb).value("gray", Color::kGray);
  nb::enum_<ImageLayout>(module, "ImageLayout")
      .value("HWC", ImageLayout::kHwc)
      .value("CHW", ImageLayout::kChw);
  nb::enum_<Decoder>(module, "Decoder")
      .value("auto", Decoder::kAuto)
      .value("hardware", Decoder::kHardware)
      .value("cuda", Decoder::kCuda)
      .value("host", Decoder::kHost);
  nb::enum_<CropRounding>(module, "CropRounding")
      .value("torchvision", CropRounding::kTorchvision)
      .value("dali", CropRounding::kDali);
  nb::class_<CenterCrop>(module, "CenterCrop").def(nb::init<double, CropRounding>());
  nb::class_<RandomResizedCrop>(module, "RandomResizedCrop").def(nb::init<Pair, Pair>());
  nb::class_<Image>(module, "Image")
      .def(
          "__init__",
          [](Image* self, const nb::str& name, std::optional<std::pair<uint32_t, uint32_t>> size,
             Color color, std::string_view dtype, ImageLayout layout, decltype(Image::crop) crop,
             bool flip, std::vector<double> mean, std::vector<double> std, bool exif,
             Decoder decoder) {
            const auto sides =
                size ? std::optional(ImageSize{size->first, size->second}) : std::nullopt;
            new (self) Image{from_text(name), sides, color,  parse_dtype(dtype),
                             layout,          crop,  flip,   std::move(mean),
                             std::move(std),  exif,  decoder};
          },
          nb::kw_only(), "name"_a, "size"_a.none(), "color"_a, "dtype"_a, "layout"_a,
          "crop"_a.none(), "flip"_a, "mean"_a, "std"_a, "exif"_a, "decoder"_a);
}

}  // namespace stoker::python
