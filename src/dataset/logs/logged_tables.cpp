#include "dataset/logs/logged_tables.h"

#include <array>
#include <filesystem>
#include <map>

#include "base/text.h"
#include "dataset/logs/live_files.h"
#include "io/file_names.h"
#include "io/listings.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// Where a folder shows several, the first counts: a table that was converted keeps its old log.
enum class Log : uint8_t { kDelta, kHudi, kIceberg, kStream, kMarkers, kNone };

constexpr std::array kKinds = {"a Delta table", "a Hudi table", "an Iceberg table",
                               "the output of a Spark stream",
                               "a folder with Databricks commit markers"};

constexpr std::array<std::pair<std::string_view, Log>, 4> kLogFolders = {
    {{"_delta_log", Log::kDelta},
     {".hoodie", Log::kHudi},
     {"metadata", Log::kIceberg},
     {"_spark_metadata", Log::kStream}}};

/// One that holds a file, at any depth.
struct Folder {
  std::string path;
  const Match* file = nullptr;
  /// Whether only partition folders lie between it and a file.
  bool is_near = false;
  /// Whether a file lies directly in it.
  bool is_parent = false;
  Log log = Log::kNone;
  std::optional<Names> live{};
};

/// As "v3.metadata.json" and "00003-UUID.gz.metadata.json" are.
bool is_iceberg_metadata(const Store::Entry& entry) {
  const std::string_view name = name_of(entry.url);
  return (name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz")) &&
         is_digit(name[name.starts_with('v') ? 1 : 0]);
}

Log find_log(const Folder& folder, Listings& listings) {
  const Listings::StorePtr store = store_of(*folder.file);
  // On a disk, asking for a name is cheaper than a listing, and needs less permission.
  const Store::Page page =
      store || folder.is_near ? listings.glance(store, folder.path) : Store::Page{};
  const bool is_whole = store && page.next.empty();
  Names names;
  for (const Store::Entry& entry : page.entries) names.emplace(name_of(entry.url));
  for (const auto& [name, log] : kLogFolders) {
    const std::string path = concat(folder.path, "/", name);
    if (is_whole ? !names.contains(name) : !listings.exists(store, path)) continue;
    if (log != Log::kIceberg ||
        std::ranges::any_of(listings.peek(store, path), is_iceberg_metadata))
      return log;
  }
  // A commit marker is about its own folder alone, but a job that has started may write below it.
  const auto is_marker = [&](const std::string& name) {
    return (name.starts_with("_started_") ||
            (folder.is_parent && name.starts_with("_committed_"))) &&
           is_digit(name.back());
  };
  return folder.is_near && std::ranges::any_of(names, is_marker) ? Log::kMarkers : Log::kNone;
}

/// The contents of these files, which are in the same file system as the folder.
std::vector<std::string> read_all(const Listings::Entries& entries, const Folder& folder,
                                  const std::function<void()>& poll) {
  std::vector<std::string> texts(entries.size());
  const std::shared_ptr<const RemoteObject>& origin = folder.file->remote;
  const auto read = [&](size_t i, const CancelFlag& /*cancelled*/) {
    FoundFile found{entries[i].url};
    if (origin)
      found.remote = std::make_shared<const RemoteObject>(
          RemoteObject{origin->store, origin->source, entries[i]});
    const File file(found);
    texts[i].resize(file.stamp_at_open().size);
    file.read(0, {reinterpret_cast<uint8_t*>(texts[i].data()), texts[i].size()});
  };
  parallel_for(entries.size(), poll, read, origin ? Bound::kByLatency : Bound::kByCores);
  return texts;
}

/// None where that cannot be told: checkpoints, Iceberg's manifests and Hudi's timeline are not
/// read.
Names live_files(const Folder& table, Listings& listings, const std::function<void()>& poll) {
  const auto log_files = [&](std::string_view folder, auto is_wanted) {
    Listings::Entries entries = listings.peek(store_of(*table.file), concat(table.path, folder));
    std::erase_if(entries, [&](const Store::Entry& entry) {
      return entry.is_folder || !is_wanted(name_of(entry.url));
    });
    std::ranges::sort(entries, {}, &Store::Entry::url);
    return entries;
  };
  if (table.log == Log::kStream) {
    const auto is_batch = [](std::string_view name) { return is_digit(name[0]); };
    return live_stream_files(read_all(log_files("/_spark_metadata", is_batch), table, poll));
  }
  if (table.log == Log::kMarkers) {
    const auto is_commit = [](std::string_view name) { return name.starts_with("_committed_"); };
    return live_marked_files(read_all(log_files("", is_commit), table, poll));
  }
  if (table.log != Log::kDelta) return {};
  constexpr size_t kDigits = 20;
  const Listings::Entries commits = log_files("/_delta_log", [](std::string_view name) {
    return name.size() > kDigits && name.substr(kDigits) == ".json";
  });
  const bool is_whole =
      !commits.empty() &&
      parse_integer(name_of(commits.back().url).substr(0, kDigits)) == std::ssize(commits) - 1;
  return is_whole ? live_delta_files(read_all(commits, table, poll)) : Names{};
}

/// A link may lead into a table, and a table's files may be links.
std::vector<std::string> paths_of(const Match& file) {
  if (file.target.empty()) return {file.path};
  return {std::filesystem::path(file.path).lexically_normal(), file.target};
}

/// From the file's own folder up to the root of the disk, or the bucket.
std::vector<std::string_view> folders_over(std::string_view path) {
  std::vector<std::string_view> folders;
  while (!path.empty() && !folder_of(path).ends_with(":/"))
    folders.push_back(path = folder_of(path));
  return folders;
}

std::vector<Folder> folders_over(const std::vector<Match>& files) {
  std::map<std::string, Folder, std::less<>> by_path;
  for (const Match& file : files) {
    for (const std::string& path : paths_of(file)) {
      bool is_near = true;
      for (const std::string_view name : folders_over(path)) {
        Folder& folder = by_path[std::string(name)];
        folder.is_parent |= name == folder_of(path);
        if (folder.file != nullptr && (folder.is_near || !is_near)) break;
        folder = {std::string(name), &file, is_near, folder.is_parent};
        is_near &= name_of(name).find('=') != std::string_view::npos;
      }
    }
  }
  std::vector<Folder> folders;
  folders.reserve(by_path.size());
  for (auto& [path, folder] : by_path) folders.push_back(std::move(folder));
  return folders;
}

[[noreturn]] void refuse(const Match& file, const Folder& table) {
  const std::string what = concat(quote_path(table.path.empty() ? "/" : table.path), " is ",
                                  kKinds.at(static_cast<size_t>(table.log)));
  const bool can_check = table.log != Log::kHudi && table.log != Log::kIceberg;
  const std::string cause =
      file.is_named && can_check
          ? concat(quote_path(file.path), ": ", what,
                   ", and its log does not show this file to be live",
                   table.log == Log::kDelta ? ", with no deletion vector or column mapping" : "")
          : concat(what,
                   ", whose files may hold rows that were deleted, replaced or never committed");
  throw DataError(
      concat(cause, ". Export the table to plain files, or pass it as a table in memory",
             can_check && !file.is_named ? ", or list its live files" : "",
             ". If you know that every row of the files is wanted, pass ignore_log=True"));
}

}  // namespace

void refuse_logged_tables(const std::vector<Match>& files, Listings& listings,
                          const std::function<void()>& poll) {
  std::vector<Folder> tables = folders_over(files);
  parallel_for(
      tables.size(), poll,
      [&](size_t i, const CancelFlag& /*cancelled*/) {
        tables[i].log = find_log(tables[i], listings);
      },
      bound_of(files));
  std::erase_if(tables, [](const Folder& folder) { return folder.log == Log::kNone; });
  if (tables.empty()) return;
  for (const Match& file : files) {
    for (const std::string& path : paths_of(file)) {
      Folder* table = nullptr;
      for (const std::string_view name : folders_over(path)) {
        const auto found = std::ranges::lower_bound(tables, name, std::less<>(), &Folder::path);
        if (found != tables.end() && found->path == name &&
            (table == nullptr || found->log < table->log))
          table = &*found;
      }
      if (table == nullptr) continue;
      if (!file.is_named) refuse(file, *table);
      if (!table->live) table->live = live_files(*table, listings, poll);
      const std::string_view within = std::string_view(path).substr(table->path.size() + 1);
      if (!table->live->contains(table->log == Log::kStream ? name_of(path) : within))
        refuse(file, *table);
    }
  }
}

}  // namespace stoker
