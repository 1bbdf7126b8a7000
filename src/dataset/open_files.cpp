#include "dataset/open_files.h"

#include <sys/resource.h>

#include <algorithm>

namespace stoker {

WatchedFile::WatchedFile(const Catalog& catalog, size_t number, RemoteReader* reader)
    : catalog_(catalog),
      number_(number),
      file_(catalog.open(number, reader)),
      verified_time_(file_->stamp_at_open().modified_ns) {}

void WatchedFile::check() const {
  const FileStamp stamp = file_->stamp();
  if (stamp == FileStamp{file_->stamp_at_open().size, verified_time_}) return;
  catalog_.verify(number_, *file_);
  verified_time_ = stamp.modified_ns;
}

void FileChecks::put_off(const std::shared_ptr<const WatchedFile>& file) {
  constexpr size_t kMostKeptOpen = 16;
  if (std::ranges::find(unchecked_, file) != unchecked_.end()) return;
  if (unchecked_.size() == kMostKeptOpen) finish();
  unchecked_.push_back(file);
}

void FileChecks::finish() {
  for (const auto& file : std::exchange(unchecked_, {})) file->check();
}

OpenFiles::OpenFiles(const Catalog& catalog, size_t kept) : catalog_(catalog), kept_(kept) {}

size_t OpenFiles::affordable() {
  constexpr uint64_t kMost = 2048;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<uint64_t>(limit.rlim_cur / 16, 1, kMost);
}

std::shared_ptr<const WatchedFile> OpenFiles::open(size_t file) {
  Lock lock(mutex_);
  if (!kept_.empty()) {
    std::shared_ptr<const WatchedFile>& kept = kept_[file % kept_.size()];
    if (kept && kept->number() == file) return kept;
    lock.unlock();
    auto opened = std::make_shared<const WatchedFile>(catalog_, file);
    lock.lock();
    return kept = std::move(opened);
  }
  std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  for (const auto& [number, known] : in_use_) {
    if (auto opened = number == file ? known.lock() : nullptr) return opened;
  }
  auto opened = std::make_shared<const WatchedFile>(catalog_, file);
  in_use_.emplace_back(file, opened);
  return opened;
}

}  // namespace stoker
