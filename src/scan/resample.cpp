#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/text.h"
#include "base/threads.h"
#include "dataset/catalog.h"
#include "dataset/selections/resampled.h"
#include "features/value_plan.h"
#include "scan/keys.h"
#include "scan/scan.h"
#include "stoker/error.h"

namespace stoker {
namespace {

constexpr const char* kRule = " must be finite and not negative, but it is ";

bool is_weight(double value) { return std::isfinite(value) && value >= 0; }

/// Rounds the size of an epoch.
uint64_t checked_size(double rows) {
  if (rows + 0.5 >= static_cast<double>(Catalog::kMostRows))
    throw std::invalid_argument("a resampled epoch must have fewer than 2**42 rows");
  return static_cast<uint64_t>(std::llround(rows));
}

uint64_t epoch_size(const Dataset& dataset, std::optional<uint64_t> rows) {
  if (dataset.size() == 0 && rows > 0)
    throw std::invalid_argument("rows cannot be drawn from a dataset that has none");
  return checked_size(static_cast<double>(rows.value_or(dataset.size())));
}

/// How often each distinct row comes; or nothing, if each comes once.
std::vector<double> copies_of(const Dataset& dataset) {
  const Selection& selection = *dataset.selection();
  if (selection.is_fixed() && selection.most_copies() == 1) return {};
  return selection.expected_copies();
}

/// Scales by a power of two, which is exact, so that the largest is below 1 and no sum overflows.
void normalise(std::vector<double>& weights) {
  if (weights.empty()) return;
  int exponent = 0;
  std::frexp(std::ranges::max(weights), &exponent);
  for (double& weight : weights) weight = std::ldexp(weight, -exponent);
}

/// The smallest integers in the same proportions, to 56 bits; or none, if they would all be 1.
PackedNumbers to_integers(std::vector<double> weights) {
  normalise(weights);
  int exponent = 0;
  std::frexp(std::accumulate(weights.begin(), weights.end(), 0.0), &exponent);
  const double scale = std::ldexp(1.0, std::min(62 - exponent, PackedNumbers::kMostBits));
  const auto scaled = [scale](double weight) {
    return static_cast<uint64_t>(std::ceil(weight * scale));
  };
  uint64_t divisor = 0;
  for (size_t i = 0; i < weights.size() && divisor != 1; ++i) {
    if (divisor == 0 || scaled(weights[i]) % divisor != 0)
      divisor = std::gcd(divisor, scaled(weights[i]));
  }
  PackedNumbers integers;
  if (std::ranges::all_of(weights, [&](double weight) { return scaled(weight) == divisor; }))
    return integers;
  for (const double weight : weights) {
    if (integers.size() % (1 << 20) == 0) WaitScope::poll();
    integers.push_back(scaled(weight) / divisor);
  }
  return integers;
}

Dataset resampled(const Dataset& dataset, PackedNumbers classes, std::vector<double> weights,
                  std::vector<double> totals) {
  return dataset.with(select_resampled({dataset.selection()->rows(), std::move(classes),
                                        to_integers(std::move(weights)), std::move(totals)}));
}

std::vector<double> weights_of_column(const Dataset& dataset, const std::string& name,
                                      const ScanOptions& options) {
  const size_t column = find_single_column(dataset, name, "weights=");
  const ColumnType& type = dataset.catalog()->columns()[column];
  if (type.is_string) refuse_column(name, "weights= needs numbers, not " + type.item);
  const RowSet& rows = dataset.selection()->rows();
  std::vector<double> weights;
  weights.reserve(rows.size());
  const auto take = [&](std::span<const Tensor> tensors, uint64_t /*first_rank*/) {
    for (const double weight :
         std::span(static_cast<const double*>(tensors[0].data), tensors[0].shape[0])) {
      if (!is_weight(weight)) {
        throw DataError(concat(dataset.catalog()->locate({rows.at(weights.size())}, column),
                               ": a weight", kRule,
                               std::isnan(weight) ? "null or NaN" : describe(weight)));
      }
      weights.push_back(weight);
    }
  };
  scan(dataset, rows, {Column{name, {.dtype = DType::kFloat64}}}, options, take);
  const std::vector<double> copies = copies_of(dataset);
  if (!copies.empty()) normalise(weights);
  for (size_t i = 0; i < copies.size(); ++i) weights[i] *= copies[i];
  return weights;
}

std::vector<double> weights_of_array(const Dataset& dataset, std::span<const double> given) {
  const Selection& selection = *dataset.selection();
  if (!selection.is_fixed()) {
    throw std::invalid_argument(
        "a resampled or mixed dataset has other rows in each epoch, so an array of weights cannot "
        "match them; name a column, or weight the rows first");
  }
  if (given.size() != dataset.size()) {
    throw std::invalid_argument(concat("there are ", given.size(), " weights, but the dataset has ",
                                       dataset.size(), " rows"));
  }
  if (const auto bad = std::ranges::find_if_not(given, is_weight); bad != given.end())
    throw std::invalid_argument(
        concat("weights[", bad - given.begin(), "]", kRule, describe(*bad)));
  std::vector<double> weights(given.begin(), given.end());
  if (selection.kind() == Selection::Kind::kSet) return weights;
  normalise(weights);
  std::vector<double> sums(selection.rows().size());
  for (size_t place = 0; const uint64_t rank : ranks_of_places(selection))
    sums[rank] += weights[place++];
  return sums;
}

}  // namespace

Dataset resample_at_rates(const Dataset& dataset, const std::string& by,
                          const std::vector<Rate>& rates, const ScanOptions& scan) {
  const WaitScope scope(scan.poll);
  const KeyColumn column(dataset, by, "by=");
  if (rates.size() >= kMostResampledClasses)
    throw std::invalid_argument(
        concat("rates must have fewer than ", kMostResampledClasses, " keys"));
  KeyNumbers listed;
  for (size_t i = 0; i < rates.size(); ++i) {
    const std::string key = describe(rates[i].value);
    if (!is_weight(rates[i].rate))
      throw std::invalid_argument(concat("the rate of ", key, kRule, describe(rates[i].rate)));
    if (const size_t first = listed.add(column.key_of(rates[i].value)); first != i) {
      throw std::invalid_argument(concat("the keys ", describe(rates[first].value), " and ", key,
                                         " of rates are the same value"));
    }
  }

  // The values that are not listed make one last class, so there may be any number of them.
  PackedNumbers classes;
  std::vector<double> copies = copies_of(dataset);
  std::vector<double> sizes(rates.size() + 1);
  column.read(scan, [&](std::span<const Key> keys, uint64_t /*first_rank*/) {
    for (const Key key : keys) {
      const size_t number = listed.find(key);
      sizes[number] += copies.empty() ? 1 : copies[classes.size()];
      classes.push_back(number);
    }
  });
  if (dataset.size() == 0) return dataset;

  std::vector<double> totals;
  bool has_rate = sizes.back() > 0;
  for (const Rate& rate : rates) {
    const double size = sizes[totals.size()];
    if (size == 0)
      refuse_column(by, concat("rates has the key ", describe(rate.value), ", which no row has"));
    totals.push_back(size * rate.rate);
    has_rate |= rate.rate > 0;
  }
  if (!has_rate) refuse_column(by, "the rates of its values are all zero");
  totals.push_back(sizes.back());
  checked_size(std::accumulate(totals.begin(), totals.end(), 0.0));
  return resampled(dataset, std::move(classes), std::move(copies), std::move(totals));
}

Dataset resample_balanced(const Dataset& dataset, const std::string& by,
                          std::optional<uint64_t> rows, const ScanOptions& scan) {
  const WaitScope scope(scan.poll);
  const uint64_t size = epoch_size(dataset, rows);
  KeyColumn::Classes classes =
      KeyColumn(dataset, by, "rates='balanced'").classify(kMostResampledClasses, scan);
  std::vector<double> totals(
      classes.count,
      static_cast<double>(size) / static_cast<double>(std::max<uint64_t>(classes.count, 1)));
  return resampled(dataset, std::move(classes.numbers), copies_of(dataset), std::move(totals));
}

Dataset resample_weighted(const Dataset& dataset, const Weights& weights,
                          std::optional<uint64_t> rows, const ScanOptions& scan) {
  const WaitScope scope(scan.poll);
  const uint64_t size = epoch_size(dataset, rows);
  const auto* const name = std::get_if<std::string>(&weights);
  const auto* const array = std::get_if<std::span<const double>>(&weights);
  std::vector<double> values = name    ? weights_of_column(dataset, *name, scan)
                               : array ? weights_of_array(dataset, *array)
                                       : copies_of(dataset);
  if (!values.empty() && std::ranges::max(values) == 0) {
    if (name) refuse_column(*name, "the weights are all zero");
    throw std::invalid_argument("the weights are all zero");
  }
  return resampled(dataset, PackedNumbers(dataset.selection()->rows().size(), 0), std::move(values),
                   {static_cast<double>(size)});
}

}  // namespace stoker
