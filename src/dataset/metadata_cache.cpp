#include "dataset/metadata_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>
#include <set>
#include <thread>

#include "base/hash.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/metadata.h"
#include "io/file_names.h"
#include "io/listings.h"
#include "stoker/error.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;

/// A hidden name, so that a dataset in the same folder passes over it.
std::string beside(const fs::path& cache, const std::string& ending) {
  return cache.parent_path() / concat(".", cache.filename().native(), ending);
}

struct Descriptor {
  Descriptor(const std::string& path, int flags)
      : number(open(path.c_str(), flags | O_CREAT | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }

  const int number;
};

/// Waits for other processes to have had theirs. Where locks do not work, it does not wait.
class CacheLock {
 public:
  explicit CacheLock(std::string path) : path_(std::move(path)), file_(path_, O_RDWR) {
    while (flock(file_.number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      WaitScope::poll();
      std::this_thread::sleep_for(WaitScope::kInterval);
    }
  }
  ~CacheLock() { unlink(path_.c_str()); }

 private:
  std::string path_;
  Descriptor file_;
};

std::shared_ptr<Catalog> read_cache(const DatasetOptions& options, uint64_t listing,
                                    std::string& damage) {
  std::error_code ignored;
  if (!fs::exists(options.cache, ignored)) return nullptr;
  const File file(options.cache);
  const auto read = [&](uint64_t most) {
    std::string bytes(std::min(most, file.stamp_at_open().size), '\0');
    file.read(0, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()});
    return bytes;
  };
  if (!looks_like_metadata(read(kKiB))) {
    throw std::invalid_argument(concat(
        quote_path(options.cache),
        " is not a cache of Stoker's, so it is left alone: name another file, or delete it"));
  }
  try {
    return load_metadata(read(UINT64_MAX), options.stores, listing);
  } catch (const Malformed& error) {
    damage = error.what();
    return nullptr;
  }
}

void write_cache(const std::string& path, std::string_view bytes) {
  const std::string partial = beside(path, concat(".", std::random_device()()));
  const auto check = [&](bool is_done) {
    if (is_done) return;
    const int code = errno;
    unlink(partial.c_str());
    throw_io_error(path, code);
  };
  const Descriptor file(partial, O_WRONLY | O_EXCL);
  check(file.number >= 0);
  while (!bytes.empty()) {
    const ssize_t count = write(file.number, bytes.data(), bytes.size());
    check(count >= 0 || errno == EINTR);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  check(fsync(file.number) == 0 && rename(partial.c_str(), path.c_str()) == 0);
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

  std::error_code ignored;
  fs::create_directories(fs::path(options.cache).parent_path(), ignored);
  const CacheLock lock(beside(options.cache, ".lock"));
  if (std::shared_ptr<Catalog> cached = read()) return cached;

  std::shared_ptr<Catalog> catalog = build();
  try {
    write_cache(options.cache, save_metadata(*catalog, listing));
    if (!damage.empty())
      catalog->warn(
          concat("the cache ", quote_path(options.cache), " was made again, since ", damage));
  } catch (const IoError& error) {
    catalog->warn(concat("the cache could not be written: ", error.what()));
  }
  return catalog;
}

}  // namespace stoker
