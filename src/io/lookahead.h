#pragma once

#include <algorithm>

#include "base/portable.h"
#include "io/file.h"

namespace stoker {

/// Keeps a disk busy ahead of one of a file's many readers, and within its part of the file. The
/// system's own read-ahead runs on into what nobody wants. With no `limit`, it is left to that.
class Lookahead {
 public:
  explicit Lookahead(uint64_t limit = 0) : limit_(limit) {}

  /// To be called before reading these bytes.
  void cover(const File& file, uint64_t offset, uint64_t count) {
    // The system may cut a longer hint short.
    constexpr uint64_t kStep = 128 * kKiB;
    constexpr uint64_t kAhead = 512 * kKiB;
    if (limit_ == 0 || !file.is_cold()) return;
    if (offset < start_ || offset > announced_) {
      file.expect_jumps();
      start_ = announced_ = offset;
    }
    for (; announced_ < std::min(offset + count + kAhead, limit_); announced_ += kStep)
      file.announce(announced_, std::min(kStep, limit_ - announced_));
  }

 private:
  uint64_t limit_;
  uint64_t start_ = 0;
  uint64_t announced_ = 0;
};

}  // namespace stoker
