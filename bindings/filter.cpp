#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "scans.h"

namespace stoker::python {

Literal to_literal(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::bytes>(value)) {
    const auto bytes = nb::borrow<nb::bytes>(value);
    return std::string(bytes.c_str(), bytes.size());
  }
  if (nb::isinstance<nb::tuple>(value)) {
    const auto [kind, seconds, nanoseconds] =
        nb::cast<std::tuple<Time::Kind, int64_t, int64_t>>(value);
    return Time{kind, seconds, nanoseconds};
  }
  if (int64_t integer = 0; nb::try_cast(value, integer, false)) return integer;
  return Decimal{nb::str(value).c_str()};
}

namespace {

Condition to_condition(const nb::tuple& steps) {
  Condition condition;
  for (const nb::handle given : steps) {
    const auto [kind, column, of_length, values] =
        nb::cast<std::tuple<Condition::Kind, nb::str, bool, nb::tuple>>(given);
    Condition::Step& step =
        condition.steps.emplace_back(Condition::Step{kind, from_text(column), of_length});
    for (const nb::handle value : values) step.values.push_back(to_literal(value));
  }
  return condition;
}

}  // namespace

void bind_filter(nb::module_& module) {
  nb::class_<ScanSettings>(module, "ScanSettings")
      .def(
          "__init__",
          [](ScanSettings* self, DeviceKind kind, int index, std::optional<uint64_t> memory,
             nb::callable progress) {
            new (self) ScanSettings{{{kind, index}, memory}, std::move(progress)};
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  nb::enum_<Time::Kind>(module, "TimeKind")
      .value("instant", Time::Kind::kInstant)
      .value("local", Time::Kind::kLocal)
      .value("time_of_day", Time::Kind::kTimeOfDay)
      .value("duration", Time::Kind::kDuration);
  using Kind = Condition::Kind;
  nb::enum_<Kind>(module, "StepKind")
      .value("equal", Kind::kEqual)
      .value("less", Kind::kLess)
      .value("less_or_equal", Kind::kLessOrEqual)
      .value("greater", Kind::kGreater)
      .value("greater_or_equal", Kind::kGreaterOrEqual)
      .value("is_in", Kind::kIn)
      .value("is_true", Kind::kIsTrue)
      .value("is_nan", Kind::kIsNan)
      .value("is_null", Kind::kIsNull)
      .value("negation", Kind::kNot)
      .value("both", Kind::kAnd)
      .value("either", Kind::kOr);
  module.def("filter",
             [](const Dataset& dataset, const nb::tuple& steps, const ScanSettings& settings) {
               const Condition condition = to_condition(steps);
               return settings.run(
                   [&](const ScanOptions& options) { return filter(dataset, condition, options); });
             });
}

}  // namespace stoker::python
