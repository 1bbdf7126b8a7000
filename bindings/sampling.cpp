#include "ranges.h"

namespace stoker::python {

void bind_sampling(nb::module_& module) { module.def("split_contiguous", &split_contiguous); }

}  // namespace stoker::python
