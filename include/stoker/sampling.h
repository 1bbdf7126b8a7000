#pragma once

#include <variant>

#include "stoker/filter.h"

// A column that groups rows may hold numbers, strings, booleans, dates or times. Null is a value
// like any other, NaN counts as null, and a whole float is the same as that integer.
namespace stoker {

/// At most one of `stratify`, `by` and `contiguous` may be set.
struct SplitOptions {
  uint64_t seed = 0;
  /// Divides the rows of each of this column's values in that proportion.
  std::optional<std::string> stratify{};
  /// Chooses a row's side by a hash of this column's value and the seed alone.
  std::optional<std::string> by{};
  /// Makes each part of a few long runs from all over the dataset.
  bool contiguous = false;
};

/// Divides the rows at random, and gives `fraction` of them to the first part. If the dataset is
/// resampled or mixed, its distinct rows are divided, and each comes about as often as it did.
std::pair<Dataset, Dataset> split(const Dataset& dataset, double fraction,
                                  const SplitOptions& options = {}, const ScanOptions& scan = {});

struct Rate {
  /// Nothing stands for null. An image tree's label may be the name of its class.
  std::optional<Literal> value;
  double rate = 1;
};

// These draw their rows anew each epoch, and all epochs have one size. A row comes the floor or the
// ceiling of its expected number of times. `rows` defaults to the dataset's size.

/// Each value's rows times its rate, which is 1 if it is not listed. Some row must have each value.
Dataset resample_at_rates(const Dataset& dataset, const std::string& by,
                          const std::vector<Rate>& rates, const ScanOptions& scan = {});
/// Gives all values equal shares.
Dataset resample_balanced(const Dataset& dataset, const std::string& by,
                          std::optional<uint64_t> rows = {}, const ScanOptions& scan = {});

/// All equal, a column's values, or one for each of the dataset's rows.
using Weights = std::variant<std::monostate, std::string, std::span<const double>>;

Dataset resample_weighted(const Dataset& dataset, const Weights& weights,
                          std::optional<uint64_t> rows = {}, const ScanOptions& scan = {});

}  // namespace stoker
