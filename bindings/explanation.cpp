#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace stoker::python {

void bind_explanation(nb::module_& module) {
  using Column = Explanation::Column;
  using Part = Explanation::Part;
  using Place = Explanation::Place;
  nb::enum_<Place>(module, "Place")
      .value("nowhere", Place::kNowhere)
      .value("host", Place::kHost)
      .value("gpu", Place::kGpu)
      .value("both", Place::kBoth);
  nb::class_<Column>(module, "ColumnPath")
      .def_prop_ro("name", [](const Column& self) { return to_text(self.name); })
      .def_ro("read_as", &Column::read_as)
      .def_ro("decompressed", &Column::decompressed)
      .def_ro("decoded", &Column::decoded)
      .def_ro("held", &Column::held)
      .def_ro("pages_on_gpu", &Column::pages_on_gpu)
      .def_ro("note", &Column::note);
  nb::class_<Part>(module, "MemoryUse")
      .def_ro("name", &Part::name)
      .def_ro("device_bytes", &Part::device_bytes)
      .def_ro("host_bytes", &Part::host_bytes);
  nb::class_<Explanation>(module, "Explanation")
      .def_ro("columns", &Explanation::columns)
      .def_ro("memory", &Explanation::memory)
      .def_ro("memory_limit", &Explanation::memory_limit)
      .def_ro("host_memory_limit", &Explanation::host_memory_limit)
      .def_ro("least_memory", &Explanation::least_memory)
      .def_ro("least_memory_is_estimate", &Explanation::least_memory_is_estimate)
      .def_ro("threads", &Explanation::threads)
      .def_ro("batches_ahead", &Explanation::batches_ahead)
      .def_ro("rows", &Explanation::rows)
      .def_ro("shuffle_rows", &Explanation::shuffle_rows)
      .def_ro("read_streams", &Explanation::read_streams)
      .def_ro("stretches", &Explanation::stretches)
      .def_ro("uniform_memory", &Explanation::uniform_memory)
      .def_ro("passes", &Explanation::passes)
      .def_ro("keeps_rows", &Explanation::keeps_rows)
      .def_prop_ro("advice", [](const Explanation& self) { return to_texts(self.advice); });
}

}  // namespace stoker::python
