#pragma once

#include "stoker/dataset.h"

namespace stoker {

/// Divides the rows between two datasets made of a few long runs from all over this one.
std::pair<Dataset, Dataset> split_contiguous(const Dataset& dataset, double fraction,
                                             uint64_t seed);

}  // namespace stoker
