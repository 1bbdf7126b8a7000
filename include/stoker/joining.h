#pragma once

#include "stoker/dataset.h"

// The datasets may be of any formats, and need share only the columns that features name.
namespace stoker {

/// The rows of one dataset after those of another.
Dataset concatenate(const std::vector<Dataset>& datasets);

/// Rows of the datasets in proportion to `weights`, all through each epoch. One that runs out
/// starts its own next epoch. An epoch has `rows`, or by default as many as the datasets have
/// together.
Dataset mix(const std::vector<Dataset>& datasets, const std::vector<double>& weights,
            std::optional<uint64_t> rows = std::nullopt);

/// All the rows of a dataset's data, whichever it has.
Dataset all_rows(const Dataset& dataset);

}  // namespace stoker
