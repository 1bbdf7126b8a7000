#include "loader/tables/workload.h"

#include "features/flatten.h"
#include "loader/feeders/entry_decoder.h"

namespace stoker {
namespace {

std::vector<ColumnType> types_of(const Program& program, const Catalog& catalog) {
  std::vector<ColumnType> types(program.sources.size());
  for (size_t i = 0; i < types.size(); ++i) {
    const SourceColumn& source = program.sources[i];
    if (source.column) types[i] = catalog.columns()[*source.column].read_as(source.reading);
  }
  return types;
}

}  // namespace

Workload::Workload(Dataset source, RecordProgram flat_features)
    : dataset(std::move(source)),
      catalog(*as_table(dataset)),
      rows(dataset.size()),
      features(std::move(flat_features)),
      program(flatten(features)),
      types(types_of(program, catalog)),
      survey(resurvey(kQuickSurvey)) {
  double mean = 0;
  std::map<std::optional<size_t>, Extent> means;
  for (size_t i = 0; i < program.sources.size(); ++i) {
    mean += heap_bytes(i);
    means[program.sources[i].column] = survey.columns[i].mean;
  }
  spread.set_mean(static_cast<uint64_t>(std::ceil(mean)), rows);
  for (const Slot& slot : features.slots)
    spread.extents.push_back({means[slot.column], std::nullopt});
}

double Workload::heap_bytes(size_t source) const {
  const SourceColumn& column = program.sources[source];
  return column.is_list ? survey.columns[source].mean.values * size_of(column.dtype) : 0;
}

// A lane's first few long lists can take four times their size, since they move as they grow.
uint64_t Workload::most_heap_bytes(const Census& census, uint64_t window_rows,
                                   uint32_t lanes) const {
  double bytes = 0;
  for (const SourceColumn& source : program.sources) {
    if (!source.is_list || !source.column) continue;
    const double items = census.in_window(*source.column, window_rows, lanes).values;
    const double moving = std::min(items, census.in_any(*source.column, 8 * lanes).values);
    bytes += (1.25 * items + 3 * moving) * size_of(source.dtype);
  }
  return static_cast<uint64_t>(bytes);
}

double Workload::stored_bytes_per_row() const {
  double bytes = 0;
  for (const ColumnSurvey& column : survey.columns) bytes += column.stored_bytes_per_row;
  return bytes;
}

bool Workload::skips_many_bytes() const {
  constexpr double kMostlyWanted = 0.9;
  double wanted = 0;
  double all = 0;
  for (const ColumnSurvey& column : survey.columns)
    wanted += static_cast<double>(column.file_bytes);
  for (const Catalog::DataFile& file : catalog.files()) all += static_cast<double>(file.stamp.size);
  return wanted * static_cast<double>(catalog.rows()) <
         kMostlyWanted * all * static_cast<double>(rows);
}

bool Workload::has_lists() const {
  return std::ranges::any_of(program.sources, &SourceColumn::is_list);
}

std::vector<size_t> Workload::columns() const {
  std::vector<size_t> numbers;
  for (const SourceColumn& source : program.sources) {
    if (source.column) numbers.push_back(*source.column);
  }
  return numbers;
}

std::optional<ColumnRead> Workload::read_of(const SourceColumn& source) {
  if (!source.column) return std::nullopt;
  return ColumnRead{
      *source.column, {size_of(source.dtype), false}, source.reading == Reading::kText};
}

Survey Workload::resurvey(const SurveyDepth& depth) const {
  std::vector<std::optional<ColumnRead>> reads;
  reads.reserve(program.sources.size());
  for (const SourceColumn& source : program.sources) reads.push_back(read_of(source));
  Survey found = stoker::survey(dataset, reads, depth);
  uint64_t most_thread = 0;
  for (const ColumnSurvey& column : found.columns)
    most_thread = std::max(most_thread, column.footprint.thread);
  for (size_t i = 0; i < reads.size(); ++i) {
    const SourceColumn& source = program.sources[i];
    if (source.ids || source.view != View::kValues || found.columns[i].is_widened ||
        types[i].recast == Recast::kMerged) {
      found.columns[i].footprint.thread = most_thread + EntryDecoder::footprint();
    }
  }
  return found;
}

}  // namespace stoker
