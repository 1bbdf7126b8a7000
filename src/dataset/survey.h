#pragma once

#include <vector>

#include "formats/parquet/footprint.h"
#include "stoker/dataset.h"

namespace stoker {

/// What reading some columns of a dataset will take.
struct Survey {
  /// The dataset's rows, cut wherever a row group ends.
  std::vector<Range> segments;
  /// One for each column asked for.
  std::vector<parquet::Footprint> footprints;
  std::vector<double> bytes_per_row;
};

/// Footers do not give the sizes of pages or dictionaries, so this reads page headers in each
/// column's largest chunks. A chunk that needs more is caught when it is read, as a `Shortfall`.
Survey survey(const Dataset& dataset, const std::vector<size_t>& columns);

}  // namespace stoker
