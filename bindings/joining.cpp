#include "ranges.h"

namespace stoker::python {

void bind_joining(nb::module_& /*module*/) {}

}  // namespace stoker::python
