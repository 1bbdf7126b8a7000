#include "ranges.h"

namespace stoker::python {

void bind_filter(nb::module_& /*module*/) {}

}  // namespace stoker::python
