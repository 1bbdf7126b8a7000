#pragma once

#include <algorithm>

#include "base/portable.h"
#include "io/file.h"

namespace stoker {

/// Keeps a disk busy ahead of one of a file's many readers, whose small reads in turn defeat the
/// system's own read-ahead.
class Lookahead {
 public:
  enum class Reach : uint8_t {
    /// It is left to the system.
    kNone,
    /// Nothing past the reader's part is read, since nobody may want it.
    kOwnPart,
    kBeyond,
  };

  Lookahead() = default;
  /// The reader's part of the file is bytes [begin, end).
  Lookahead(Reach reach, uint64_t begin, uint64_t end)
      // The readers of small parts would only repeat each other's hints.
      : reach_(reach == Reach::kBeyond && end - begin < kShortStep ? Reach::kNone : reach),
        limit_(reach == Reach::kBeyond ? UINT64_MAX : end) {}

  /// To be called before reading these bytes.
  void cover(const File& file, uint64_t offset, uint64_t count) {
    if (reach_ == Reach::kNone || !file.is_cold()) return;
    const uint64_t step = reach_ == Reach::kOwnPart ? kShortStep : 4 * kShortStep;
    if (offset < start_ || offset > announced_) {
      if (reach_ == Reach::kOwnPart) file.expect_jumps();
      start_ = announced_ = offset;
    }
    for (; announced_ < std::min(offset + count + 4 * step, limit_); announced_ += step)
      file.announce(announced_, std::min(step, limit_ - announced_));
  }

 private:
  /// The system may cut a longer hint short, which matters more once its own read-ahead is off.
  static constexpr uint64_t kShortStep = 128 * kKiB;

  Reach reach_ = Reach::kNone;
  uint64_t limit_ = 0;
  uint64_t start_ = 0;
  uint64_t announced_ = 0;
};

}  // namespace stoker
