#pragma once

#include <algorithm>

#include "base/portable.h"
#include "io/file.h"

namespace stoker {

/// Keeps a disk busy ahead of one of a file's many readers, whose small reads in turn defeat the
/// system's own read-ahead.
class Lookahead {
 public:
  /// With a `limit`, nothing past that is read, since nobody may want it.
  explicit Lookahead(uint64_t limit = UINT64_MAX) : limit_(limit) {}

  /// To be called before reading these bytes.
  void cover(const File& file, uint64_t offset, uint64_t count) {
    if (!file.is_cold()) return;
    const bool is_limited = limit_ != UINT64_MAX;
    // The system may cut a longer hint short, which matters more once its own read-ahead is off.
    const uint64_t step = is_limited ? 128 * kKiB : 512 * kKiB;
    if (offset < start_ || offset > announced_) {
      if (is_limited) file.expect_jumps();
      start_ = announced_ = offset;
    }
    for (; announced_ < std::min(offset + count + 4 * step, limit_); announced_ += step)
      file.announce(announced_, std::min(step, limit_ - announced_));
  }

 private:
  uint64_t limit_;
  uint64_t start_ = 0;
  uint64_t announced_ = 0;
};

}  // namespace stoker
