#include "io/remote/listing.h"

#include <fnmatch.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "io/listings.h"
#include "stoker/error.h"

namespace stoker {
namespace {

using Parts = std::span<const std::string>;

std::vector<std::string> split_path(std::string_view path) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < path.size();) {
    const size_t end = std::min(path.find('/', begin), path.size());
    if (end > begin) parts.emplace_back(path.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

/// A listing costs a request, so all that is below a folder is listed at once where it can be.
class Search {
 public:
  Search(const std::shared_ptr<Store>& store, Underscores underscores, Listings& listings,
         Discovery& found)
      : store_(store), underscores_(underscores), listings_(listings), found_(found) {}

  void match(const std::string& folder, Parts pattern) {
    if (pattern.empty() || pattern[0] == "**") {
      for (const Store::Entry& file : listings_.list(store_, folder, true)) {
        if (!file.url.starts_with(folder + '/')) continue;
        if (matches(split_path(file.url.substr(folder.size())), pattern)) files.push_back(file);
      }
      return;
    }
    for (const Store::Entry& entry : listings_.list(store_, folder, false)) {
      if (!entry.url.starts_with(folder + '/')) continue;
      if (!admits(entry.url.substr(folder.size() + 1), entry.is_folder, pattern[0])) continue;
      if (entry.is_folder) {
        match(entry.url, pattern.subspan(1));
      } else if (std::all_of(pattern.begin() + 1, pattern.end(),
                             [](const auto& part) { return part == "**"; })) {
        files.push_back(entry);
      }
    }
  }

  std::vector<Store::Entry> files;

 private:
  bool admits(const std::string& name, bool is_folder, const std::string& part) {
    if (name == part) return true;
    return is_searched(name, is_folder, underscores_, found_) &&
           fnmatch(part.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
  }

  bool matches(Parts names, Parts pattern) {
    if (names.empty())
      return pattern.empty() || (pattern[0] == "**" && matches(names, pattern.subspan(1)));
    const bool takes_any = pattern.empty() || pattern[0] == "**";
    if (takes_any && !pattern.empty() && matches(names, pattern.subspan(1))) return true;
    return admits(names[0], names.size() > 1, takes_any ? "*" : pattern[0]) &&
           matches(names.subspan(1), pattern.subspan(takes_any ? 0 : 1));
  }

  const std::shared_ptr<Store>& store_;
  Underscores underscores_;
  Listings& listings_;
  Discovery& found_;
};

}  // namespace

bool find_remote_files(const std::string& url, const RemoteObject& origin, Underscores underscores,
                       Listings& listings, Discovery& found) {
  const std::string source = url.substr(0, url.find_last_not_of('/') + 1);
  const size_t wildcard = source.find_first_of("*?[", source.find('/', source.find("://") + 3));
  Search search(origin.store, underscores, listings, found);
  // A name that exists as written is taken so, though it holds a wildcard's letter.
  std::optional<Store::Entry> entry;
  std::exception_ptr denial;
  try {
    entry = url.ends_with('/') && wildcard == std::string::npos
                ? Store::Entry{source, true}
                : listings.describe(origin.store, source);
  } catch (const IoError& error) {
    // Leave to read what is below a name need not cover the name itself.
    if (error.code() != EACCES) throw;
    denial = std::current_exception();
  }
  size_t root = source.rfind('/');
  if (entry && !entry->is_folder) {
    search.files.push_back(std::move(*entry));
  } else if (entry || denial || wildcard != std::string::npos) {
    root = entry || wildcard == std::string::npos ? source.size() : source.rfind('/', wildcard);
    try {
      search.match(source.substr(0, root), split_path(source.substr(root)));
    } catch (const IoError&) {
      if (denial) std::rethrow_exception(denial);
      throw;
    }
  }
  if (denial && search.files.empty()) std::rethrow_exception(denial);
  const auto has_version = [](const Store::Entry& file) { return !file.version.empty(); };
  if (!std::ranges::all_of(search.files, has_version)) {
    found.warnings.push_back(
        quote_path(source) +
        ": the server gives no ETag or time, so a change that keeps a file's size is not noticed");
  }
  std::ranges::sort(search.files, natural_less, &Store::Entry::url);
  for (const Store::Entry& file : search.files) {
    found.files.push_back(
        {{file.url, static_cast<uint32_t>(root),
          std::make_shared<const RemoteObject>(RemoteObject{origin.store, origin.source, file})},
         origin.source,
         file.url == source});
  }
  return !search.files.empty();
}

}  // namespace stoker
