#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/hash.h"
#include "base/text.h"
#include "stoker/error.h"

namespace stoker {
namespace {

FileStamp stamp_from(const struct stat& status, const std::string& path) {
  if (!S_ISREG(status.st_mode)) throw DataError(concat(quote_path(path), ": not a regular file"));
  return {static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

}  // namespace

void throw_io_error(const std::string& path, int code) {
  throw IoError(concat(quote_path(path), ": ", std::generic_category().message(code)), code);
}

File::File(const FoundFile& found, RemoteReader* reader)
    : path_(found.path), remote_(found.remote), reader_(reader) {
  if (remote_) {
    stamp_at_open_ = stamp_of(found);
    if (reader == nullptr) reader_ = (own_reader_ = make_scanning_reader()).get();
    return;
  }
  // O_NONBLOCK keeps a named pipe from hanging the call; regular files ignore it.
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) throw_io_error(path_, errno);
  try {
    stamp_at_open_ = stamp();
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

File::~File() {
  if (!remote_) close(descriptor_);
}

FileStamp File::stamp() const {
  if (remote_) return stamp_at_open_;
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) throw_io_error(path_, errno);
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
  if (!remote_) posix_fadvise(descriptor_, 0, 0, POSIX_FADV_RANDOM);
}

void File::announce(uint64_t offset, uint64_t count) const {
  if (remote_) return reader_->announce({offset, offset + count});
  posix_fadvise(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(count),
                POSIX_FADV_WILLNEED);
}

void File::read(uint64_t offset, std::span<uint8_t> out) const {
  if (remote_) {
    if (offset + out.size() <= stamp_at_open_.size) return reader_->read(remote_, offset, out);
    throw DataError(concat(quote_path(path_), ": the file ends before byte ", offset + out.size()));
  }
  if (!is_cold() && !out.empty()) {
    const iovec whole{out.data(), out.size()};
    if (preadv2(descriptor_, &whole, 1, static_cast<off_t>(offset), RWF_NOWAIT) == std::ssize(out))
      return;
    is_cold_ = true;
  }
  while (!out.empty()) {
    const ssize_t count = pread(descriptor_, out.data(), out.size(), static_cast<off_t>(offset));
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
