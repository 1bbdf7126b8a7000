#include "io/discovery.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <stdexcept>

#include "base/text.h"
#include "io/remote/listing.h"
#include "stoker/error.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

/// Whether a folder's entry is hidden, or a checksum, index or side file rather than data.
bool is_side_file(const std::string& name) {
  // Merlin's, and those of TensorFlow Datasets.
  constexpr std::array kSideFiles = {"schema.pbtxt", "schema.json", "dataset_info.json",
                                     "features.json"};
  return name.starts_with('.') || name.ends_with(".crc") || name.ends_with(".idx") ||
         name.ends_with("_$folder$") || name.ends_with(".labels.txt") ||
         std::ranges::count(kSideFiles, name) > 0;
}

bool is_pattern(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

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
  bool finish() && {
    std::ranges::sort(files_, natural_less);
    files_.erase(std::unique(files_.begin(), files_.end()), files_.end());
    for (std::string& path : files_) found_.files.push_back({std::move(path), root_.value_or(0)});
    return !files_.empty();
  }

 private:
  // Links come last, so that a folder is found once, and by its own path if it has one here.
  void match_at_any_depth(const fs::path& base, std::span<const std::string> parts) {
    std::set<fs::path> seen;
    for (std::deque<fs::path> waiting{base}; !waiting.empty();) {
      const fs::path folder = std::move(waiting.front());
      waiting.pop_front();
      if (!seen.insert(fs::canonical(folder)).second) continue;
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
      if (is_data(folder, entry.path().filename(), underscores_, found_)) entries.push_back(entry);
    }
    // Sorted, so that which of two links to one folder is followed does not vary.
    std::sort(entries.begin(), entries.end());
    return entries;
  }

  void add(const fs::directory_entry& entry) {
    if (!entry.is_directory()) {
      files_.push_back(entry.path());
    } else if (folders_seen_.insert(fs::canonical(entry)).second) {
      for (const fs::directory_entry& inner : entries_of(entry)) add(inner);
    }
  }

  Discovery& found_;
  Underscores underscores_;
  const std::function<void()>& poll_;
  std::optional<uint32_t> root_;
  std::vector<std::string> files_;
  std::set<fs::path> folders_seen_;
};

/// Visits "a-08", "a-09" and "a-10" for "a-{08..10}", which is how shards are usually named.
void for_each_numbered(const std::string& source,
                       const std::function<void(const std::string&)>& visit) {
  const size_t dots = source.rfind("..", source.rfind('}'));
  const size_t open = source.rfind('{', dots);
  const size_t close = source.find('}', dots);
  if (open == std::string::npos || close == std::string::npos) return visit(source);
  const size_t width = dots - open - 1;
  const std::optional<int64_t> first = parse_integer(source.substr(open + 1, width));
  const std::optional<int64_t> last = parse_integer(source.substr(dots + 2, close - dots - 2));
  const bool is_range = first && last && *first >= 0 && *first <= *last;
  if (!is_range || fs::exists(source.substr(0, source.find('/', close)))) return visit(source);
  for_each_numbered(source.substr(0, open), [&](const std::string& head) {
    for (auto i = static_cast<uint64_t>(*first); i <= static_cast<uint64_t>(*last); ++i) {
      const std::string number = concat(i);
      const std::string zeros(width - std::min(width, number.size()), '0');
      visit(concat(head, zeros, number, source.substr(close + 1)));
    }
  });
}

void expand(const std::string& source, Search search) {
  if (source.empty()) throw IoError("the source is an empty string", ENOENT);
  if (const size_t scheme = source.find("://"); scheme < source.find('/')) {
    throw std::invalid_argument(concat("a '", source.substr(0, scheme), "://' URL needs a store"));
  }
  std::vector<std::string> parts;
  for (const fs::path& part : fs::absolute(source).relative_path()) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  search.match("/", parts);
  if (std::move(search).finish()) return;
  if (fs::is_directory(source))
    throw IoError(concat(quote_path(source), ": no data file in folder"), ENOENT);
  if (is_pattern(source)) throw IoError(concat(quote_path(source), ": no file matches"), ENOENT);
  throw_io_error(source, ENOENT);
}

struct Named {
  std::string source;
  RemoteObject origin;
};

void search_all(const std::vector<Named>& named, Underscores underscores,
                const std::function<void()>& poll, Discovery& found) {
  std::vector<Discovery> parts(named.size());
  const auto search = [&](size_t i, const CancelFlag& cancelled) {
    const auto& [source, origin] = named[i];
    const std::function<void()> check = [&] { stop_if(cancelled); };
    if (!origin.store) return expand(source, Search(parts[i], underscores, check));
    if (!find_remote_files(source, origin, underscores, parts[i]))
      throw IoError(quote_path(source) + ": no data file is there", ENOENT);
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

}  // namespace

bool is_data(const std::string& folder, const std::string& name, Underscores underscores,
             Discovery& found) {
  const bool is_stream = name == "_spark_metadata";
  if (is_stream || name == "_delta_log" || name == ".hoodie") {
    std::string warning =
        concat(folder, is_stream ? " is the output of a Spark stream" : " is a Delta or Hudi table",
               ", whose log is not read: rows that were ",
               is_stream ? "never committed" : "deleted or replaced",
               " load too, unless you list its live files");
    if (std::ranges::count(found.warnings, warning) == 0)
      found.warnings.push_back(std::move(warning));
  }
  const bool is_marker = underscores == Underscores::kPassOver && name.starts_with('_') &&
                         name.find('=') == std::string::npos;
  found.has_underscores |= is_marker;
  return !is_marker && !is_side_file(name);
}

Discovery find_files(const std::vector<std::string>& sources, const Stores& stores,
                     Underscores underscores, const std::function<void()>& poll) try {
  if (sources.empty()) throw IoError("the list of sources is empty", ENOENT);
  constexpr size_t kRound = 256;
  Discovery found;
  std::vector<Named> round;
  for (uint32_t i = 0; i < sources.size(); ++i) {
    for_each_numbered(sources[i].substr(sources[i].starts_with("file://") ? 7 : 0),
                      [&](const std::string& one) {
                        round.push_back({one, {i < stores.size() ? stores[i] : nullptr, i, {}}});
                        if (round.size() == kRound)
                          search_all(std::exchange(round, {}), underscores, poll, found);
                      });
  }
  search_all(round, underscores, poll, found);
  return found;
} catch (const fs::filesystem_error& error) {
  throw_io_error(error.path1(), error.code().value());
}

std::set<std::string, std::less<>> folders_in_roots(const std::vector<FoundFile>& files) try {
  std::set<std::string, std::less<>> names;
  std::set<std::string_view> listed;
  for (const FoundFile& file : files) {
    const std::string_view root = std::string_view(file.path).substr(0, file.root);
    if (file.path.rfind('/') == file.root || !listed.insert(root).second) continue;
    if (file.remote) {
      for (const Store::Entry& entry : list(file.remote->store, std::string(root), false)) {
        if (entry.is_folder) names.insert(entry.url.substr(entry.url.rfind('/') + 1));
      }
    } else {
      for (const fs::directory_entry& entry : fs::directory_iterator(concat(root, "/"))) {
        if (entry.is_directory()) names.insert(entry.path().filename());
      }
    }
  }
  std::erase_if(names, [](const std::string& name) { return name[0] == '.' || name[0] == '_'; });
  return names;
} catch (const fs::filesystem_error& error) {
  throw_io_error(error.path1(), error.code().value());
}

}  // namespace stoker
