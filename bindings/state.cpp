#include "ranges.h"

namespace stoker::python {

void bind_state(nb::module_& module) {
  nb::enum_<Tail>(module, "Tail")
      .value("short", Tail::kShort)
      .value("drop", Tail::kDrop)
      .value("pad", Tail::kPad);
  nb::enum_<Order>(module, "Order")
      .value("windows", Order::kWindows)
      .value("uniform", Order::kUniform)
      .value("version_1", Order::kVersion1);
  nb::class_<Geometry>(module, "Geometry")
      .def_rw("window_rows", &Geometry::window_rows)
      .def_rw("places", &Geometry::places)
      .def_rw("order", &Geometry::order);
  nb::class_<Batching>(module, "Batching")
      .def_rw("batch_size", &Batching::batch_size)
      .def_rw("world_size", &Batching::world_size)
      .def_rw("tail", &Batching::tail);
  nb::class_<Position>(module, "Position")
      .def_rw("epoch", &Position::epoch)
      .def_rw("step", &Position::step)
      .def_prop_rw(
          "ranges", [](const Position& self) { return to_pairs(self.ranges); },
          [](Position& self, const RangePairs& pairs) { self.ranges = from_pairs(pairs); });
  nb::class_<LoaderState>(module, "LoaderState")
      .def(nb::init<>())
      .def_rw("fingerprint", &LoaderState::fingerprint)
      .def_rw("shuffle", &LoaderState::shuffle)
      .def_rw("seed", &LoaderState::seed)
      .def_rw("geometry", &LoaderState::geometry)
      .def_rw("batching", &LoaderState::batching)
      .def_rw("position", &LoaderState::position);
  module.attr("STATE_VERSION") = LoaderState::kVersion;
}

}  // namespace stoker::python
