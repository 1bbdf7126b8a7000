#include "loader/planner.h"

#include "backend/lists/flatten.h"
#include "dataset/tables/table_catalog.h"
#include "loader/options.h"

namespace stoker {

std::unique_ptr<Planner> make_planner(const Dataset& dataset, const std::vector<Feature>& features,
                                      const LoaderOptions& options, const WaitHooks& hooks) {
  const WaitScope waiting(hooks.poll);
  if (const TableCatalog* const table = as_table(dataset)) {
    RecordProgram program(features, {table->columns(), table->caveat()},
                          program_options(options, dataset.size()));
    if (is_flat(program)) return plan_tables(dataset, std::move(program), options);
  }
  return plan_records(dataset, features, options, hooks);
}

}  // namespace stoker
