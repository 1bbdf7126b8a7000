#include "io/discovery.h"

#include <fnmatch.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "io/braces.h"
#include "io/file_names.h"
#include "io/listings.h"
#include "io/remote/listing.h"
#include "stoker/error.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

bool is_pattern(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

/// A folder is searched under each name that links give it, since the names may be those of splits.
class Visits {
 public:
  bool is_new(const fs::path& folder) {
    // Folders that all link to each other have too many paths to try.
    constexpr size_t kMostPaths = 64;
    std::set<fs::path>& paths = paths_[fs::canonical(folder)];
    for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
      if (paths.contains(above)) return false;
    }
    return paths.size() < kMostPaths && paths.insert(folder).second;
  }

 private:
  std::map<fs::path, std::set<fs::path>> paths_;
};

class Search {
 public:
  Search(Discovery& found, Underscores underscores, const std::function<void()>& poll)
      : found_(found), underscores_(underscores), poll_(poll) {}

  /// Adds what `parts` match below `base`. `**` stands for any number of folders.
  void match(const fs::path& base, std::span<const std::string> parts) {
    if (parts.empty()) {
      if (!root_) set_root(fs::is_directory(base) ? base : base.parent_path());
      if (fs::exists(fs::symlink_status(base))) add(fs::directory_entry(base));
    } else if (!is_pattern(parts[0]) || fs::exists(base / parts[0])) {
      match(base / parts[0], parts.subspan(1));
    } else if (fs::is_directory(base)) {
      if (!root_) set_root(base);
      if (parts[0] == "**") return match_at_any_depth(base, parts.subspan(1));
      for (const fs::directory_entry& entry : entries_of(base)) {
        if (fnmatch(parts[0].c_str(), entry.path().filename().c_str(), FNM_NOESCAPE) == 0)
          match(entry, parts.subspan(1));
      }
    }
  }

  /// Returns whether there was any file.
  bool finish(const fs::path& source) && {
    // Links come last, so that a folder has its own name, which may be a class or a partition.
    for (; !links_.empty(); links_.pop_front()) add_folder(links_.front());
    std::vector<Match>& files = found_.files;
    std::ranges::sort(files, natural_less, &Match::path);
    const auto is_same = [](const Match& one, const Match& other) {
      return one.path == other.path;
    };
    files.erase(std::unique(files.begin(), files.end(), is_same), files.end());
    for (Match& file : files) {
      file.root = root_.value_or(0);
      file.is_named = file.path == source.native();
    }
    return !files.empty();
  }

 private:
  // Links come last, so that a folder is found by its own path if it has one here.
  void match_at_any_depth(const fs::path& base, std::span<const std::string> parts) {
    Visits visits;
    for (std::deque<fs::path> waiting{base}; !waiting.empty();) {
      const fs::path folder = std::move(waiting.front());
      waiting.pop_front();
      if (!visits.is_new(folder)) continue;
      match(folder, parts);
      for (const fs::directory_entry& entry : entries_of(folder)) {
        if (entry.is_directory())
          entry.is_symlink() ? waiting.push_back(entry) : waiting.push_front(entry);
      }
    }
  }

  void set_root(const fs::path& folder) {
    root_ = folder == "/" ? 0 : static_cast<uint32_t>(folder.native().size());
  }

  std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
    if (poll_) poll_();
    std::vector<fs::directory_entry> entries;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      std::error_code unknown;
      if (is_searched(name_of(entry.path().native()), entry.is_directory(unknown), underscores_,
                      found_))
        entries.push_back(entry);
    }
    // Sorted, so that which of two links to one folder is followed does not vary.
    std::ranges::sort(entries, {}, [](const fs::directory_entry& entry) -> const std::string& {
      return entry.path().native();
    });
    return entries;
  }

  void add(const fs::directory_entry& entry) {
    if (!entry.is_directory()) {
      found_.files.push_back({{entry.path()}, 0, false, entry.is_symlink()});
    } else if (entry.is_symlink()) {
      links_.push_back(entry);
    } else {
      add_folder(entry);
    }
  }

  void add_folder(const fs::path& folder) {
    if (!visits_.is_new(folder)) return;
    for (const fs::directory_entry& inner : entries_of(folder)) add(inner);
  }

  Discovery& found_;
  Underscores underscores_;
  const std::function<void()>& poll_;
  std::optional<uint32_t> root_;
  std::deque<fs::path> links_;
  Visits visits_;
};

/// One of the paths or patterns that a source's braces stand for.
struct Named {
  std::string source;
  RemoteObject origin;
  bool may_match_nothing = false;
};

void search_disk(const Named& named, Search search) {
  const std::string& source = named.source;
  if (source.empty()) throw IoError("the source is an empty string", ENOENT);
  if (const size_t scheme = source.find("://"); scheme < source.find('/')) {
    throw std::invalid_argument(
        concat("a ", quote(source.substr(0, scheme + 3)), " URL needs a store"));
  }
  std::vector<std::string> parts;
  fs::path whole = "/";
  for (const fs::path& part : fs::absolute(source).relative_path()) {
    if (!part.empty() && part != ".") whole /= parts.emplace_back(part);
  }
  search.match("/", parts);
  if (std::move(search).finish(whole) || named.may_match_nothing) return;
  if (fs::is_directory(source))
    throw IoError(concat(quote_path(source), ": no data file in folder"), ENOENT);
  if (is_pattern(source)) throw IoError(concat(quote_path(source), ": no file matches"), ENOENT);
  throw_io_error(source, ENOENT);
}

void search_all(const std::vector<Named>& named, Underscores underscores, Listings& listings,
                const std::function<void()>& poll, Discovery& found) {
  std::vector<Discovery> parts(named.size());
  const auto search = [&](size_t i, const CancelFlag& cancelled) {
    const auto& [source, origin, may_match_nothing] = named[i];
    const std::function<void()> check = [&] { stop_if(cancelled); };
    if (!origin.store) {
      search_disk(named[i], Search(parts[i], underscores, check));
    } else if (!find_remote_files(source, origin, underscores, listings, parts[i]) &&
               !may_match_nothing) {
      throw IoError(quote_path(source) + ": no data file is there", ENOENT);
    }
    for (Match& file : parts[i].files) file.source = origin.source;
  };
  const bool has_remote =
      std::ranges::any_of(named, [](const Named& one) { return one.origin.store != nullptr; });
  parallel_for(named.size(), poll, search, has_remote ? Bound::kByLatency : Bound::kByCores);
  for (Discovery& part : parts) {
    std::ranges::move(part.files, std::back_inserter(found.files));
    std::ranges::move(part.warnings, std::back_inserter(found.warnings));
    found.has_underscores |= part.has_underscores;
  }
}

/// A broken link keeps its path, for opening to report.
std::string without_links(std::string_view path) {
  std::error_code error;
  const fs::path resolved = fs::canonical(path, error);
  return error ? std::string(path) : resolved.native();
}

void resolve_links(std::vector<Match>& files, const std::function<void()>& poll) {
  std::map<std::string_view, std::string> folders;
  const auto resolve = [&](std::string_view path, size_t folder_size) {
    const auto [known, is_new] = folders.try_emplace(path.substr(0, folder_size));
    if (is_new) known->second = without_links(known->first);
    if (is_new && poll) poll();
    return concat(known->second, path.substr(folder_size));
  };
  std::vector<Match*> links;
  for (Match& file : files) {
    if (file.remote) continue;
    std::string target = resolve(file.path, file.path.rfind('/'));
    file.is_indirect = target != resolve(file.path, file.root);
    if (file.is_link) file.location = target;
    if (target != file.path) file.target = std::move(target);
    if (file.is_link) links.push_back(&file);
  }
  parallel_for(links.size(), poll, [&](size_t i, const CancelFlag& /*cancelled*/) {
    links[i]->target = without_links(links[i]->path);
  });
}

}  // namespace

void keep(std::vector<Match>& files, const std::vector<bool>& is_kept) {
  size_t kept = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    if (is_kept[i] && kept++ != i) files[kept - 1] = std::move(files[i]);
  }
  files.resize(kept);
}

bool is_searched(std::string_view name, bool is_folder, Underscores underscores, Discovery& found) {
  if (is_housekeeping(name) || is_spare_copy(name)) return false;
  const bool is_marker = name.starts_with('_') && name.find('=') == std::string::npos &&
                         (is_folder || !has_data_extension(name));
  found.has_underscores |= is_marker;
  return !is_marker || underscores == Underscores::kKeep;
}

Discovery find_files(const std::vector<std::string>& sources, const Stores& stores,
                     Underscores underscores, Listings& listings,
                     const std::function<void()>& poll) try {
  if (sources.empty()) throw IoError("the list of sources is empty", ENOENT);
  constexpr size_t kRound = 256;
  Discovery found;
  std::vector<Named> round;
  for (uint32_t i = 0; i < sources.size(); ++i) {
    const RemoteObject origin{i < stores.size() ? stores[i] : nullptr, i, {}};
    const auto exists = [&](const std::string& path) {
      return listings.exists(origin.store, path);
    };
    expand_braces(sources[i].substr(sources[i].starts_with("file://") ? 7 : 0), exists,
                  [&](const std::string& one, bool may_match_nothing) {
                    round.push_back({one, origin, may_match_nothing});
                    if (round.size() == kRound)
                      search_all(std::exchange(round, {}), underscores, listings, poll, found);
                  });
  }
  search_all(round, underscores, listings, poll, found);
  for (uint32_t i = 0; i < sources.size(); ++i) {
    if (!std::ranges::binary_search(found.files, i, {}, &Match::source))
      throw IoError(quote_path(sources[i]) + ": no file matches", ENOENT);
  }
  resolve_links(found.files, poll);
  return found;
} catch (const fs::filesystem_error& error) {
  throw_io_error(error.path1(), error.code().value());
}

}  // namespace stoker
