#pragma once

#include <set>
#include <string>
#include <vector>

namespace stoker {

using Names = std::set<std::string, std::less<>>;

/// The paths within a Delta table of the files that are live and can be read as they lie, after all
/// of its commits from the first.
Names live_delta_files(const std::vector<std::string>& commits);

/// The names of the files that the batches of a Spark stream have committed.
Names live_stream_files(const std::vector<std::string>& batches);

/// The names of the files that a folder's `_committed_` markers add and do not remove.
Names live_marked_files(const std::vector<std::string>& markers);

}  // namespace stoker
