#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/variant.h>

#include "ranges.h"
#include "scans.h"

namespace stoker::python {
namespace {

using Doubles = nb::ndarray<const double, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

std::optional<std::string> from_optional(const std::optional<nb::str>& text) {
  return text ? std::optional(from_text(*text)) : std::nullopt;
}

}  // namespace

void bind_sampling(nb::module_& module) {
  using namespace nb::literals;
  module.def(
      "split",
      [](const Dataset& dataset, double fraction, uint64_t seed,
         const std::optional<nb::str>& stratify, const std::optional<nb::str>& by, bool contiguous,
         const ScanSettings& settings) {
        const SplitOptions options{seed, from_optional(stratify), from_optional(by), contiguous};
        return settings.run(
            [&](const ScanOptions& scan) { return split(dataset, fraction, options, scan); });
      },
      "dataset"_a, "fraction"_a, "seed"_a, "stratify"_a.none(), "by"_a.none(), "contiguous"_a,
      "settings"_a);
  module.def("resample_at_rates", [](const Dataset& dataset, const nb::str& by,
                                     const nb::list& pairs, const ScanSettings& settings) {
    const std::string name = from_text(by);
    std::vector<Rate> rates;
    for (const nb::handle pair : pairs) {
      rates.push_back({std::nullopt, nb::cast<double>(pair[1])});
      if (!pair[0].is_none()) rates.back().value = to_literal(pair[0]);
    }
    return settings.run(
        [&](const ScanOptions& scan) { return resample_at_rates(dataset, name, rates, scan); });
  });
  module.def(
      "resample_balanced",
      [](const Dataset& dataset, const nb::str& by, std::optional<uint64_t> rows,
         const ScanSettings& settings) {
        const std::string name = from_text(by);
        return settings.run(
            [&](const ScanOptions& scan) { return resample_balanced(dataset, name, rows, scan); });
      },
      "dataset"_a, "by"_a, "rows"_a.none(), "settings"_a);
  module.def(
      "resample_weighted",
      [](const Dataset& dataset, const std::variant<std::monostate, nb::str, Doubles>& given,
         std::optional<uint64_t> rows, const ScanSettings& settings) {
        Weights weights;
        if (const auto* name = std::get_if<nb::str>(&given)) weights = from_text(*name);
        if (const auto* array = std::get_if<Doubles>(&given))
          weights = std::span(array->data(), array->size());
        return settings.run([&](const ScanOptions& scan) {
          return resample_weighted(dataset, weights, rows, scan);
        });
      },
      "dataset"_a, "weights"_a.none(), "rows"_a.none(), "settings"_a);
}

}  // namespace stoker::python
