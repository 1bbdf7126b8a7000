#include "io/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <system_error>

#include "base/fork.h"
#include "base/hash.h"
#include "base/mutex.h"
#include "base/text.h"
#include "stoker/error.h"

namespace stoker {
namespace {

FileStamp stamp_from(const struct stat& status, const std::string& path) {
  if (!S_ISREG(status.st_mode)) throw DataError(concat(quote_path(path), ": not a regular file"));
  return {static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

std::atomic<uint64_t> kept_handles = 0;

uint64_t most_kept_handles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur / 4;
}

void close_kept(int descriptor) {
  if (descriptor < 0) return;
  close(descriptor);
  --kept_handles;
}

/// Limits the handles that are open for a single use, of which every thread could have one.
class BriefHandles {
 public:
  struct GiveBack {
    void operator()(BriefHandles* handles) const {
      const Lock lock(handles->mutex_);
      ++handles->free_;
      handles->freed_.notify_one();
    }
  };

  void take() {
    Lock lock(mutex_);
    while (free_ == 0) freed_.wait(lock);
    --free_;
  }

 private:
  Mutex mutex_;
  std::condition_variable freed_;
  uint64_t free_ STOKER_GUARDED_BY(mutex_) = std::max<uint64_t>(most_kept_handles() / 2, 1);
};

}  // namespace

void throw_io_error(const std::string& path, int code) {
  throw IoError(concat(quote_path(path), ": ", std::generic_category().message(code)), code);
}

/// A descriptor for one use: the file's own, or a new one, which the file keeps if it may.
class File::Handle {
 public:
  explicit Handle(const File& file) : file_(file), descriptor_(file.descriptor_) {
    if (descriptor_ >= 0) return;
    permit_.reset(&process_wide<BriefHandles>());
    permit_->take();
    // O_NONBLOCK keeps a named pipe from hanging the call; regular files ignore it.
    descriptor_ = open(file.path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor_ < 0) throw_io_error(file.path_, errno);
    if (file.expects_jumps_) posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
  }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  ~Handle() {
    if (!permit_) return;
    int none = -1;
    if (++kept_handles <= most_kept_handles() &&
        file_.descriptor_.compare_exchange_strong(none, descriptor_))
      return;
    --kept_handles;
    close(descriptor_);
  }

  int get() const { return descriptor_; }

 private:
  const File& file_;
  int descriptor_;
  std::unique_ptr<BriefHandles, BriefHandles::GiveBack> permit_;
};

File::File(const FoundFile& found, RemoteReader* reader)
    : path_(found.path), remote_(found.remote), reader_(reader) {
  if (remote_) {
    stamp_at_open_ = stamp_of(found);
    if (reader == nullptr) reader_ = (own_reader_ = make_scanning_reader()).get();
    return;
  }
  try {
    stamp_at_open_ = stamp();
  } catch (...) {
    close_kept(descriptor_);
    throw;
  }
}

File::~File() { close_kept(descriptor_); }

FileStamp File::stamp() const {
  if (remote_) return stamp_at_open_;
  const Handle handle(*this);
  struct stat status{};
  if (fstat(handle.get(), &status) != 0) throw_io_error(path_, errno);
  return stamp_from(status, path_);
}

FileStamp stamp_of(const FoundFile& file) {
  if (file.remote) {
    const Store::Entry& entry = file.remote->entry;
    return {entry.size, static_cast<int64_t>(XXH64(entry.version.data(), entry.version.size(), 0))};
  }
  struct stat status{};
  if (stat(file.path.c_str(), &status) != 0) throw_io_error(file.path, errno);
  return stamp_from(status, file.path);
}

std::optional<FoundFile> find_beside(const File& neighbour, const std::string& path) {
  if (!neighbour.remote()) {
    struct stat status{};
    const bool is_file = stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? std::optional(FoundFile{path}) : std::nullopt;
  }
  RemoteObject object = *neighbour.remote();
  try {
    object.entry = describe(object.store, path).value_or(Store::Entry{path, true});
  } catch (const IoError& error) {
    // A store that may not be listed denies what it lacks.
    if (error.code() != EACCES && error.code() != EINVAL) throw;
    return std::nullopt;
  }
  if (object.entry.is_folder) return std::nullopt;
  return FoundFile{path, 0, std::make_shared<const RemoteObject>(std::move(object))};
}

void File::expect_jumps() const {
  expects_jumps_ = true;
  if (descriptor_ >= 0) posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
}

void File::announce(uint64_t offset, uint64_t count) const {
  if (remote_) return reader_->announce({offset, offset + count});
  posix_fadvise(Handle(*this).get(), static_cast<off_t>(offset), static_cast<off_t>(count),
                POSIX_FADV_WILLNEED);
}

void File::read(uint64_t offset, std::span<uint8_t> out) const {
  if (remote_) {
    if (offset + out.size() <= stamp_at_open_.size) return reader_->read(remote_, offset, out);
    throw DataError(concat(quote_path(path_), ": the file ends before byte ", offset + out.size()));
  }
  const Handle handle(*this);
  if (!is_cold() && !out.empty()) {
    const iovec whole{out.data(), out.size()};
    if (preadv2(handle.get(), &whole, 1, static_cast<off_t>(offset), RWF_NOWAIT) == std::ssize(out))
      return;
    is_cold_ = true;
  }
  while (!out.empty()) {
    const ssize_t count = pread(handle.get(), out.data(), out.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_io_error(path_, errno);
    if (count == 0) {
      throw DataError(
          concat(quote_path(path_), ": the file has changed: it now ends before byte ", offset));
    }
    offset += static_cast<uint64_t>(count);
    out = out.subspan(static_cast<size_t>(count));
  }
}

}  // namespace stoker
