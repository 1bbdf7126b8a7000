#pragma once

#include "dataset/catalog.h"

namespace stoker {

/// Finds the sources' files and reads their metadata. Unless a format is given, it is that of the
/// first file that has one.
std::shared_ptr<const Catalog> open_catalog(const std::vector<std::string>& sources,
                                            const DatasetOptions& options);

}  // namespace stoker
