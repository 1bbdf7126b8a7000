#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "io/remote/remote_reader.h"

namespace stoker {

struct FoundFile {
  /// Absolute, or a URL.
  std::string path;
  /// The length of the folder in it that its source names: a folder itself, a pattern's part before
  /// any wildcard, or the folder that a file is in.
  uint32_t root = 0;
  /// Null for a local file.
  std::shared_ptr<const RemoteObject> remote{};
};

/// Changes when a file is written to. For a remote one, a hash of its version stands for the time.
struct FileStamp {
  uint64_t size = 0;
  int64_t modified_ns = 0;

  bool operator==(const FileStamp&) const = default;
};

/// A file open for ranged reads, from any number of threads if it is local. A remote
/// one's stamp never changes: reading it throws instead.
///
/// A process's files keep at most a quarter of its handles. Any others are opened for each use.
class File {
 public:
  /// A remote file is read through `reader` if there is one, and else as metadata is.
  explicit File(const FoundFile& found, RemoteReader* reader = nullptr);
  explicit File(std::string path) : File(FoundFile{std::move(path)}) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  const std::shared_ptr<const RemoteObject>& remote() const { return remote_; }
  FileStamp stamp() const;
  const FileStamp& stamp_at_open() const { return stamp_at_open_; }

  /// Whether a read has had to wait for a disk. Until then, announcing is a waste of time.
  bool is_cold() const { return is_cold_.load(std::memory_order_relaxed); }
  /// Keeps the system from reading ahead, but for what is announced.
  void expect_jumps() const;
  /// Hints that these bytes will soon be read.
  void announce(uint64_t offset, uint64_t count) const;
  /// Fills `out`, or throws.
  void read(uint64_t offset, std::span<uint8_t> out) const;

 private:
  class Handle;

  std::string path_;
  /// Negative unless the file is kept open.
  mutable std::atomic<int> descriptor_ = -1;
  mutable std::atomic<bool> expects_jumps_ = false;
  std::shared_ptr<const RemoteObject> remote_;
  std::unique_ptr<RemoteReader> own_reader_;
  RemoteReader* reader_;
  FileStamp stamp_at_open_;
  mutable std::atomic<bool> is_cold_ = false;
};

/// Without opening the file.
FileStamp stamp_of(const FoundFile& file);

/// The file at `path`, in the same file system as `neighbour`, if there is one.
std::optional<FoundFile> find_beside(const File& neighbour, const std::string& path);

[[noreturn]] void throw_io_error(const std::string& path, int code);

}  // namespace stoker
