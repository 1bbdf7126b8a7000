#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/threads.h"
#include "io/file.h"

namespace stoker {

class Listings;

using Stores = std::vector<std::shared_ptr<Store>>;

/// A file, and how a source led to it.
struct Match : FoundFile {
  /// The number of that source.
  uint32_t source = 0;
  /// Whether the source names this very file, and is not a folder or a wildcard.
  bool is_named = false;
  bool is_link = false;
  /// Whether a link to a folder, below the root, is on the way to it.
  bool is_indirect = false;
  /// Its path without links, if that is another.
  std::string target{};
  /// For a link, its own path without links to folders.
  std::string location{};

  const std::string& resolved() const { return target.empty() ? path : target; }
};

/// Removes the files that have no mark.
void keep(std::vector<Match>& files, const std::vector<bool>& is_kept);

struct Discovery {
  std::vector<Match> files;
  /// Whether a search came across a name that `Underscores` decides about.
  bool has_underscores = false;
  std::vector<std::string> warnings;
};

enum class Underscores : uint8_t { kPassOver, kKeep };

/// The files that files, folders and glob patterns name. Sources keep their order, and each one's
/// files are in natural order. Links may lead to a file by several paths. A source with no file is
/// an `IoError`.
Discovery find_files(const std::vector<std::string>& sources, const Stores& stores,
                     Underscores underscores, Listings& listings,
                     const std::function<void()>& poll);

/// Whether a search takes a name that it comes across. Notes in `found` what it shows.
bool is_searched(std::string_view name, bool is_folder, Underscores underscores, Discovery& found);

/// What limits the speed of opening these files.
template <class Files>
Bound bound_of(const Files& files) {
  const bool has_remote =
      std::ranges::any_of(files, [](const FoundFile& file) { return file.remote != nullptr; });
  return has_remote ? Bound::kByLatency : Bound::kByCores;
}

}  // namespace stoker
