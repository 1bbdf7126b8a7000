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
  survey = resurvey(kQuickSurvey);
}

Survey Workload::resurvey(const SurveyDepth& depth) const {
  std::vector<std::optional<size_t>> columns;
  columns.reserve(program.sources.size());
  for (const SourceColumn& source : program.sources) columns.push_back(source.column);
  return stoker::survey(dataset, columns, depth);
}

}  // namespace stoker
