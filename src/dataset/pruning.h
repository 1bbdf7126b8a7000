#pragma once

#include <functional>

#include "formats/value_summary.h"

// How a catalog's metadata spares a filter from reading rows.
namespace stoker {

/// A condition is true of all these rows, or of none of them.
struct Verdict {
  Range rows;
  bool is_true = false;
};

/// Is given a summary of each of its columns over some rows, and decides what it can, in order.
/// Any thread may call it.
using Judge = std::function<std::vector<Verdict>(Range rows, const std::vector<ColumnSummary>&)>;

}  // namespace stoker
