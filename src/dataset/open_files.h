#pragma once

#include <atomic>

#include "base/mutex.h"
#include "dataset/catalog.h"

namespace stoker {

/// An open file of a catalog, which may be written to at any time. Thread-safe.
class WatchedFile {
 public:
  WatchedFile(const Catalog& catalog, size_t number, RemoteReader* reader = nullptr);

  size_t number() const { return number_; }
  const File& file() const { return *file_; }
  /// To be called after reading. Throws a `DataError` if it is no longer what was catalogued.
  void check() const;

 private:
  const Catalog& catalog_;
  size_t number_;
  std::shared_ptr<const File> file_;
  mutable std::atomic<int64_t> verified_time_;
};

/// Makes one check do for several reads of a file, since each takes a system call.
class FileChecks {
 public:
  /// In place of the file's own `check`.
  void put_off(const std::shared_ptr<const WatchedFile>& file);
  /// To be called before anything that was read is used.
  void finish();

 private:
  std::vector<std::shared_ptr<const WatchedFile>> unchecked_;
};

/// Lets readers of a catalog share their files. Thread-safe.
class OpenFiles {
 public:
  /// Up to `kept` files stay open after their last use.
  OpenFiles(const Catalog& catalog, size_t kept);

  /// One loader's share of the handles that a process's files may keep.
  static size_t affordable();

  std::shared_ptr<const WatchedFile> open(size_t file);

 private:
  const Catalog& catalog_;
  Mutex mutex_;
  /// By number, modulo their count.
  std::vector<std::shared_ptr<const WatchedFile>> kept_ STOKER_GUARDED_BY(mutex_);
  std::vector<std::pair<size_t, std::weak_ptr<const WatchedFile>>> in_use_
      STOKER_GUARDED_BY(mutex_);
};

}  // namespace stoker
