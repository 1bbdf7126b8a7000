#include <nanobind/stl/optional.h>

#include "ranges.h"

namespace stoker::python {

void bind_joining(nb::module_& module) {
  module.def("concatenate", [](const std::vector<Dataset>& datasets) {
    const WithoutGil unlocked;
    return concatenate(datasets);
  });
  module.def(
      "mix",
      [](const std::vector<Dataset>& datasets, const std::vector<double>& weights,
         std::optional<uint64_t> rows) {
        const WithoutGil unlocked;
        return mix(datasets, weights, rows);
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("all_rows", &all_rows);
  module.def("data_id", [](const Dataset& dataset) {
    return reinterpret_cast<uintptr_t>(dataset.catalog().get());
  });
}

}  // namespace stoker::python
