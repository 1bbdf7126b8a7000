#pragma once

#include "dataset/tables/survey.h"
#include "loader/row_room.h"

namespace stoker {

/// What a loader reads and makes of it. It follows from metadata and features, and never changes.
struct Workload {
  Workload(Dataset source, RecordProgram flat_features);

  Survey resurvey(const SurveyDepth& depth) const;
  std::vector<size_t> columns() const;
  /// What a row takes of a window's heap, on average.
  double heap_bytes(size_t source) const;
  uint64_t most_heap_bytes(const Census& census, uint64_t window_rows, uint32_t lanes) const;
  double stored_bytes_per_row() const;
  /// Whether the columns that are not read take a good part of the files.
  bool skips_many_bytes() const;
  bool has_lists() const;
  /// How a source is read; nothing for the row numbers.
  static std::optional<ColumnRead> read_of(const SourceColumn& source);

  Dataset dataset;
  const TableCatalog& catalog;
  uint64_t rows;
  RecordProgram features;
  Program program;
  /// For each of the program's sources, its column as it is decoded.
  std::vector<ColumnType> types;
  /// Has an entry for each of the program's sources.
  Survey survey;
  /// Of the lists.
  RowSpread spread;
};

}  // namespace stoker
