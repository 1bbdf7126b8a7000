#pragma once

#include "formats/parquet/footer.h"
#include "formats/parquet/page_table.h"
#include "formats/value_summary.h"

// Statistics only save reading, so any that are damaged or in doubt are passed over.
namespace stoker::parquet {

struct ChunkStatistics {
  /// Its rows are left for the caller to fill in.
  ValueSummary values;
  /// In the file. Both are empty unless the chunk has a page index that can be used.
  Range column_index{};
  Range offset_index{};
};

/// For each row group that has rows, those of the leaves at `places`, which hold no lists. Nothing
/// if the footer cannot be read.
std::vector<std::vector<ChunkStatistics>> read_statistics(const File& file,
                                                          const std::vector<Leaf>& leaves,
                                                          const std::vector<size_t>& places);

/// A summary for each of `pages`, or else none.
std::vector<ValueSummary> summarize_pages(Bytes column_index, const PageTable& pages,
                                          const Leaf& leaf, uint64_t first_row);

}  // namespace stoker::parquet
