#include "loader/planner.h"

#include "backend/lists/flatten.h"
#include "dataset/tables/table_catalog.h"
#include "loader/options.h"
#include "stoker/error.h"

namespace stoker {

std::unique_ptr<Planner> make_planner(const Dataset& dataset, const std::vector<Feature>& features,
                                      const LoaderOptions& options, const WaitHooks& hooks) {
  const WaitScope waiting(hooks.poll);
  const TableCatalog* const table = as_table(dataset);
  if (table == nullptr) return plan_records(dataset, features, options, hooks);
  const RecordProgram program(features, {table->columns(), table->caveat()},
                              program_options(options, dataset.size()));
  if (!is_flat(program)) return plan_records(dataset, features, options, hooks);
  try {
    return plan_tables(dataset, program, options);
  } catch (const BudgetError& error) {
    if (!program.reads_lists()) throw;
    // Putting lists together on the host takes less of a GPU's memory.
    try {
      return plan_records(dataset, features, options, hooks);
    } catch (const BudgetError&) {
      throw error;
    }
  }
}

}  // namespace stoker
