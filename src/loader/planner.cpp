#include "loader/planner.h"

#include "base/text.h"
#include "dataset/tables/table_catalog.h"
#include "features/flatten.h"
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
  const auto plan = [&](const LoaderOptions& given) {
    return is_flat(program) ? plan_tables(dataset, program, given)
                            : plan_records(dataset, features, given, hooks);
  };
  if (is_flat(program) && !program.reads_lists()) return plan(options);

  LoaderOptions estimating = options;
  estimating.measures_rows = false;
  try {
    return plan(estimating);
  } catch (const BudgetError& estimate) {
    try {
      // Putting lists together on the host takes less of a GPU's memory.
      if (is_flat(program)) return plan_records(dataset, features, estimating, hooks);
    } catch (const BudgetError&) {  // NOLINT(bugprone-empty-catch)
    }
    if (!options.measures_rows) throw;
    try {
      return plan(options);
    } catch (const BudgetError& error) {
      if (error.required() < estimate.required() / 2 * 3) throw;
      throw BudgetError(
          concat(error.what(), ". That allows for the largest rows in any order; ",
                 "if they are rare, as little as ", format_bytes(estimate.required()), " may do"),
          error.required());
    }
  }
}

}  // namespace stoker
