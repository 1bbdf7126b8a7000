#include "dataset/tables/size_estimate.h"

#include <algorithm>

#include "base/threads.h"
#include "dataset/selections/selection.h"

namespace stoker {

std::vector<ReadCapacity> SizeEstimate::read_capacities() const {
  std::vector<ReadCapacity> all;
  all.reserve(columns.size());
  for (const ColumnEstimate& column : columns) all.push_back(column.read_capacity);
  return all;
}

FetchDemand SizeEstimate::demand(uint64_t read_streams) const {
  if (!is_remote) return {};
  uint64_t at_once = 1;
  uint64_t total = 0;
  for (const ColumnEstimate& column : columns) {
    at_once += std::min(column.chunk_bytes, FetchPlan::kBestBlock);
    total += column.file_bytes;
  }
  return {
      read_streams * columns.size(),
      read_streams * std::min<uint64_t>(divide_up(at_once, FetchPlan::kBestBlock), columns.size()),
      total};
}

SizeEstimate estimate_size(const Dataset& dataset,
                           const std::vector<std::optional<ColumnRead>>& reads,
                           const EstimateDepth& depth) {
  const TableCatalog& catalog = *as_table(dataset);
  SizeEstimate result;
  result.is_remote = catalog.has_remote_files();
  result.segments = dataset.selection()->rows().segments(
      [&](uint64_t row) { return catalog.group_around(row).end; });
  result.columns.resize(reads.size());
  parallel_for(
      reads.size(), WaitScope::poll,
      [&](size_t i, const CancelFlag& /*cancelled*/) {
        if (const auto& read = reads[i])
          result.columns[i] = catalog.estimate_size(result.segments, *read, depth);
      },
      bound_of(catalog.files()));
  return result;
}

}  // namespace stoker
