#include <nanobind/stl/optional.h>

#include "scans.h"

namespace stoker::python {

void bind_filter(nb::module_& module) {
  nb::class_<ScanSettings>(module, "ScanSettings")
      .def(
          "__init__",
          [](ScanSettings* self, DeviceKind kind, int index, std::optional<uint64_t> memory,
             nb::callable progress) {
            new (self) ScanSettings{{{kind, index}, memory}, std::move(progress)};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace stoker::python
