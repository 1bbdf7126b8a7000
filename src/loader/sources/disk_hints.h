#pragma once

#include <atomic>
#include <deque>

#include "loader/sources/table_source.h"

namespace stoker {

/// Has the system read the row groups that a table's read streams will soon enter. A cursor looks
/// ahead only in its own row group, so the disk would otherwise rest while that is decoded.
/// Thread-safe.
class DiskHints {
 public:
  DiskHints(const TableSource& source, const OpenSource::Setup& setup, OpenFiles& files);

  /// Notes the row groups that begin some way after this window, once a read has met the disk.
  void look_past(const Window& window);
  /// Gives the hints that were noted. That is slow, so threads share it.
  void give();

 private:
  struct Hint {
    size_t file;
    Range bytes;
  };

  bool has_met_disk(const Window& window);
  void note_group(Range rows);
  std::optional<Hint> take();

  const TableSource& source_;
  const OpenSource::Setup& setup_;
  OpenFiles& files_;
  /// How many positions it looks ahead; 0 if it does not.
  uint64_t distance_ = 0;
  std::atomic<bool> has_met_disk_ = false;

  Mutex mutex_;
  std::deque<Hint> hints_ STOKER_GUARDED_BY(mutex_);
};

}  // namespace stoker
