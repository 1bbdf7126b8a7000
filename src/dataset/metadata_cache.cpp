#include "dataset/metadata_cache.h"

#include <filesystem>
#include <random>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/metadata.h"
#include "io/cache_file.h"
#include "io/file_names.h"
#include "io/listings.h"
#include "stoker/error.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<Catalog> read_cache(const DatasetOptions& options, uint64_t listing,
                                    std::string& damage) {
  std::error_code ignored;
  if (!fs::exists(options.cache, ignored)) return nullptr;
  if (!looks_like_metadata(read_cache_file(options.cache, kKiB))) {
    throw std::invalid_argument(concat(
        quote_path(options.cache),
        " is not a cache of Stoker's, so it is left alone: name another file, or delete it"));
  }
  try {
    return load_metadata(read_cache_file(options.cache), options.stores, listing);
  } catch (const Malformed& error) {
    damage = error.what();
    return nullptr;
  }
}

/// Of each root that has a file in one, but for those that start with a dot or an underscore.
std::set<std::string> folders_in_roots(const std::vector<Match>& files, Listings& listings) {
  std::set<std::string> names;
  std::set<std::string_view> listed;
  for (const FoundFile& file : files) {
    const std::string_view root = std::string_view(file.path).substr(0, file.root);
    if (file.path.rfind('/') == file.root || !listed.insert(root).second) continue;
    for (const Store::Entry& entry : listings.peek(store_of(file), std::string(root))) {
      const std::string_view name = name_of(entry.url);
      if (entry.is_folder && !name.starts_with('.') && !name.starts_with('_')) names.emplace(name);
    }
  }
  return names;
}

}  // namespace

uint64_t hash_listing(const std::vector<Match>& files, const DatasetOptions& options,
                      Listings& listings) {
  std::vector<uint64_t> hashes(files.size());
  parallel_for(files.size(), options.poll, [&](size_t i, const CancelFlag& /*cancelled*/) {
    const FoundFile& file = files[i];
    FileStamp stamp;
    try {
      stamp = stamp_of(file);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // If it is data, opening it will say what is wrong.
    }
    const std::string facts = concat(file.path, " ", file.root, " ", stamp.size, " ",
                                     stamp.modified_ns, " ", file.remote ? file.remote->source : 0);
    hashes[i] = XXH64(facts.data(), facts.size(), 0);
    // Nothing shows that a file without a version is the one that was cached.
    if (file.remote && file.remote->entry.version.empty()) hashes[i] = std::random_device()();
  });
  std::set<std::string> names = folders_in_roots(files, listings);
  if (options.split) names.insert(concat("/", *options.split));
  for (const std::string& name : names) hashes.push_back(XXH64(name.data(), name.size(), 0));
  if (options.index_pages) hashes.push_back(1);
  return XXH64(hashes.data(), hashes.size() * sizeof(uint64_t),
               options.format ? 1 + static_cast<uint64_t>(*options.format) : 0);
}

void pass_over_cache(std::vector<Match>& files, const DatasetOptions& options) {
  if (options.cache.empty()) return;
  const std::string ending = "/" + fs::path(options.cache).filename().native();
  std::error_code ignored;
  std::erase_if(files, [&](const FoundFile& file) {
    return files.size() > 1 && file.path.ends_with(ending) &&
           fs::equivalent(file.path, options.cache, ignored);
  });
}

std::shared_ptr<Catalog> through_cache(uint64_t listing, const DatasetOptions& options,
                                       const std::function<bool(const Catalog&)>& is_current,
                                       const std::function<std::shared_ptr<Catalog>()>& build) {
  std::string damage;
  const auto read = [&] {
    std::shared_ptr<Catalog> cached = read_cache(options, listing, damage);
    return cached && is_current(*cached) ? cached : nullptr;
  };
  if (std::shared_ptr<Catalog> cached = read()) return cached;

  const CacheLock lock(options.cache);
  if (std::shared_ptr<Catalog> cached = read()) return cached;

  std::shared_ptr<Catalog> catalog = build();
  try {
    write_cache_file(options.cache, save_metadata(*catalog, listing));
    if (!damage.empty())
      catalog->warn(
          concat("the cache ", quote_path(options.cache), " was made again, since ", damage));
  } catch (const IoError& error) {
    catalog->warn(concat("the cache could not be written: ", error.what()));
  }
  return catalog;
}

}  // namespace stoker
