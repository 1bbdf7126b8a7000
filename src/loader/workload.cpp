#include "loader/workload.h"

#include <algorithm>

#include "dataset/catalog.h"

namespace stoker {

Workload::Workload(Dataset source, const std::vector<Feature>& features,
                   const LoaderOptions& options)
    : dataset(std::move(source)), rows(dataset.size()) {
  const uint64_t batch_rows = options.tail == Tail::kPad
                                  ? options.batch_size
                                  : std::clamp<uint64_t>(rows, 1, options.batch_size);
  program =
      compile(features, dataset.catalog()->columns(), {batch_rows, options.fill, options.narrow});

  std::vector<size_t> columns;
  for (const SourceColumn& column : program.sources) {
    if (column.column) columns.push_back(*column.column);
  }
  survey = stoker::survey(dataset, columns);
  survey.footprints.resize(program.sources.size());
  survey.bytes_per_row.resize(program.sources.size());
}

}  // namespace stoker
