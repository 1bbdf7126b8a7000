#pragma once

#include "dataset/tables/table_catalog.h"

namespace stoker {

/// What reading some columns of a dataset will take.
struct Survey {
  /// The dataset's rows, cut wherever a row group ends.
  std::vector<Range> segments;
  /// One for each column asked for; zeros where that is none.
  std::vector<ColumnSurvey> columns;

  bool is_remote = false;

  std::vector<Footprint> footprints() const;
  FetchDemand demand(uint32_t lanes) const;
};

constexpr SurveyDepth kQuickSurvey{32, 3, 64, true};
constexpr SurveyDepth kThoroughSurvey{16'384, 1024, 1024, false};

/// Footers do not give the sizes of pages or dictionaries, so this reads page headers in each
/// column's largest chunks. A chunk that needs more is caught when it is read, as a
/// `ChunkShortfall`.
Survey survey(const Dataset& dataset, const std::vector<std::optional<ColumnRead>>& reads,
              const SurveyDepth& depth);

}  // namespace stoker
