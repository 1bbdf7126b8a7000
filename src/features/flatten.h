#pragma once

#include "loader/records/values/record_program.h"

namespace stoker {

/// Whether windows can hold all that the features read: numbers and ids, in at most one level of
/// lists.
bool is_flat(const RecordProgram& features);

/// For features that are flat. A `Ragged` is one of the result's tensors, and gives two.
Program flatten(const RecordProgram& features);

}  // namespace stoker
