#pragma once

#include "io/discovery.h"

namespace stoker {

struct Labels {
  /// Empty if the folders do not show the images' classes. Each file then has a 0.
  std::vector<std::string> classes;
  std::vector<uint32_t> of_files;
};

/// A file's class is the folder just below its root, as in torchvision, or else the one that it is
/// in. Classes with no image here keep their numbers, so that a label means the same in
/// every split. Throws a `DataError` where the folders leave a label in doubt.
Labels label_tree(const std::vector<FoundFile>& files, const DatasetOptions& options,
                  Listings& listings);

}  // namespace stoker
