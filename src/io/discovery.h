#pragma once

#include <string>
#include <vector>

namespace stoker {

/// The absolute paths of the data files that files, folders and glob patterns name. Sources keep
/// their order, and each one's files are in natural order. A source with no file is an `IoError`.
std::vector<std::string> find_files(const std::vector<std::string>& sources);

}  // namespace stoker
