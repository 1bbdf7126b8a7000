#pragma once

#include "io/discovery.h"

namespace stoker {

/// Throws a `DataError` if a file lies in a table with a transaction log, whose folder keeps dead
/// and uncommitted files too. A file that a source names passes if the log shows it to be live.
void refuse_logged_tables(const std::vector<Match>& files, Listings& listings,
                          const std::function<void()>& poll);

}  // namespace stoker
