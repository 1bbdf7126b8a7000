#include "scan/selection_cache.h"

#include <algorithm>
#include <filesystem>

#include "base/archive.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/catalog.h"
#include "io/cache_file.h"
#include "stoker/error.h"

// Each selection is a file in a hidden folder: a checksum, the version, what it was made from, and
// the rows. A change to that, or to the rows that an operation chooses, is a new version.
namespace stoker {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kVersion = 1;
constexpr size_t kMostKept = 64;

/// Of what decides the columns' values, though a fingerprint leaves it out. Nothing if a file could
/// change with no sign.
std::optional<uint64_t> hash_sources(const Catalog& catalog, uint64_t hash) {
  const auto add = [&](const auto&... facts) {
    ((hash = hash_bytes(as_bytes(concat(facts)), hash)), ...);
  };
  for (const Catalog::DataFile& file : catalog.files()) {
    if (file.remote && file.remote->entry.version.empty()) return std::nullopt;
    add(file.path, file.root, file.stamp.size, file.stamp.modified_ns,
        file.remote ? file.remote->entry.version : "");
  }
  for (const ColumnType& column : catalog.columns()) add(column.name, column.describe());
  return hash;
}

std::optional<RowSet> read_selection(const std::string& path, uint64_t sources) try {
  const std::string bytes = read_cache_file(path);
  Archive archive(without_checksum(as_bytes(bytes)));
  uint64_t made_from = 0;
  archive(archive.version, made_from);
  if (archive.version != kVersion || made_from != sources) return std::nullopt;
  RowSet rows;
  archive(rows);
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return rows;
} catch (const Malformed&) {
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

void remove_least_used(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  std::error_code ignored;
  for (fs::directory_iterator each(folder, ignored), end; each != end; each.increment(ignored))
    files.emplace_back(each->last_write_time(ignored), each->path());
  std::ranges::sort(files, std::greater{});
  for (size_t i = kMostKept; i < files.size(); ++i) fs::remove(files[i].second, ignored);
}

}  // namespace

RowSet cached(const Dataset& dataset, uint64_t key, const std::function<void()>& poll,
              const std::function<RowSet()>& compute) {
  if (dataset.cache().empty()) return compute();
  const uint64_t name = random_at(dataset.fingerprint(), key);
  std::optional<uint64_t> sources = hash_sources(*dataset.catalog(), name);
  if (!sources) return compute();
  const std::string folder = beside(dataset.cache(), ".selections");
  const std::string path = concat(folder, "/", name);
  if (std::optional<RowSet> rows = read_selection(path, *sources)) return *rows;

  const WaitScope waiting(poll);
  const CacheLock lock(path);
  if (std::optional<RowSet> rows = read_selection(path, *sources)) return *rows;
  RowSet rows = compute();
  Archive archive;
  archive.version = kVersion;
  archive(archive.version, *sources, rows);
  try {
    write_cache_file(path, with_checksum(archive.written()));
  } catch (const IoError&) {  // NOLINT(bugprone-empty-catch)
    // A cache may be shared read-only. That only costs time.
  }
  remove_least_used(folder);
  return rows;
}

}  // namespace stoker
