#pragma once

#include "io/discovery.h"

namespace stoker {

/// Throws a `DataError` if a folder or pattern finds two versions of a dataset, whose rows would
/// come twice.
void refuse_copies(const std::vector<Match>& files);

}  // namespace stoker
