#pragma once

#include "dataset/selections/row_set.h"

namespace stoker {

/// What `compute` gives. If the dataset has a cache, that is kept beside it for as long as the
/// files do not change, and of the processes that share it, one computes while the others wait.
/// `key` stands for the operation and all its arguments. `poll` can stop a wait.
RowSet cached(const Dataset& dataset, uint64_t key, const std::function<void()>& poll,
              const std::function<RowSet()>& compute);

}  // namespace stoker
