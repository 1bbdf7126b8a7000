#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace stoker::python {

void bind_features(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<ValueOptions>(module, "ValueOptions")
      .def(
          "__init__",
          [](ValueOptions* self, std::optional<Scalar> fill, std::optional<Scalar> offset,
             bool log1p, std::optional<double> mean, std::optional<double> std,
             std::optional<std::string_view> dtype) {
            const auto type = dtype ? std::optional(parse_dtype(*dtype)) : std::nullopt;
            new (self) ValueOptions{fill, offset, log1p, mean, std, type};
          },
          nb::kw_only(), "fill"_a.none(), "offset"_a.none(), "log1p"_a, "mean"_a.none(),
          "std"_a.none(), "dtype"_a.none());
  nb::class_<Column>(module, "Column")
      .def("__init__", [](Column* self, const nb::str& name, const ValueOptions& options) {
        new (self) Column{from_text(name), options};
      });
  nb::class_<Stack>(module, "Stack")
      .def("__init__", [](Stack* self, std::vector<Column> columns, const ValueOptions& options) {
        new (self) Stack{std::move(columns), options};
      });
  nb::class_<OneHot>(module, "OneHot")
      .def("__init__", [](OneHot* self, const nb::str& name, int64_t classes, int64_t offset,
                          std::string_view dtype) {
        new (self) OneHot{from_text(name), classes, offset, parse_dtype(dtype)};
      });
  nb::class_<Present>(module, "Present").def("__init__", [](Present* self, const nb::str& name) {
    new (self) Present{from_text(name)};
  });
  nb::class_<RowIndex>(module, "RowIndex").def(nb::init<>());
  nb::class_<RowMask>(module, "RowMask").def("__init__", [](RowMask* self, std::string_view dtype) {
    new (self) RowMask{parse_dtype(dtype)};
  });
}

}  // namespace stoker::python
