#pragma once

#include "io/discovery.h"

namespace stoker {

/// Keeps the files of the options' split. With none given, a source that holds several is a
/// `DataError`. An image's root becomes its split's folder, so that the classes lie below that.
void choose_split(std::vector<Match>& files, const std::vector<std::string>& sources,
                  bool are_images, const DatasetOptions& options);

}  // namespace stoker
