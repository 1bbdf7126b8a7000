#include "dataset/tables/survey.h"

#include <algorithm>

#include "base/threads.h"

namespace stoker {

std::vector<Footprint> Survey::footprints() const {
  std::vector<Footprint> all;
  all.reserve(columns.size());
  for (const ColumnSurvey& column : columns) all.push_back(column.footprint);
  return all;
}

FetchDemand Survey::demand(uint32_t lanes) const {
  if (!is_remote) return {};
  uint64_t at_once = 1;
  uint64_t total = 0;
  for (const ColumnSurvey& column : columns) {
    at_once += std::min(column.chunk_bytes, FetchPlan::kBestBlock);
    total += column.file_bytes;
  }
  return {lanes * columns.size(),
          lanes * std::min<uint64_t>(divide_up(at_once, FetchPlan::kBestBlock), columns.size()),
          total};
}

Survey survey(const Dataset& dataset, const std::vector<std::optional<ColumnRead>>& reads,
              const SurveyDepth& depth) {
  const TableCatalog& catalog = *as_table(dataset);
  Survey result;
  result.is_remote = catalog.has_remote_files();
  for (Range rows : dataset.rows()) {
    while (rows.size() > 0) {
      result.segments.push_back(
          {rows.begin, std::min(rows.end, catalog.group_around(rows.begin).end)});
      rows.begin = result.segments.back().end;
    }
  }
  result.columns.resize(reads.size());
  parallel_for(
      reads.size(), WaitScope::poll,
      [&](size_t i, const CancelFlag& /*cancelled*/) {
        if (const auto& read = reads[i])
          result.columns[i] = catalog.survey(result.segments, *read, depth);
      },
      bound_of(catalog.files()));
  return result;
}

}  // namespace stoker
