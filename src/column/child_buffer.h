#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "column/offset_length.h"

namespace stoker {

/// Hands out the part of a window that holds the items of its lists, to any thread.
class ChildBuffer {
 public:
  /// No two threads' items then share a word of null flags.
  static constexpr uint64_t kAlignment = 32;

  /// `memory` lies in `window`. `reach` is how far into any buffer its lists may be put.
  ChildBuffer(CapacityKind kind, const uint8_t* window, std::span<uint8_t> memory, uint64_t reach)
      : window_(window), arena_(kind, memory), reach_(reach) {}

  /// Returns where in the window the bytes start. Throws `CapacityRequest`.
  uint64_t allocate(uint64_t bytes, uint64_t alignment = kAlignment) {
    return arena_.allocate(round_up(bytes, alignment)) - window_;
  }
  void clear() { arena_.clear(); }
  uint64_t size() const { return arena_.size(); }

  /// Throws `Malformed` for a list too long for an `OffsetLength`.
  void check_length(uint64_t items) const {
    if (items < kLongList || reach_ <= OffsetLength::kLargestWithLongLists) return;
    throw Malformed(concat("a row has ", items, " values, but the limit is ", kLongList - 1,
                           " where a window or a batch takes over ",
                           format_bytes(OffsetLength::kLargestWithLongLists),
                           ": pass a smaller shuffle_rows or batch_size"));
  }

 private:
  const uint8_t* window_;
  Arena arena_;
  uint64_t reach_;
};

/// Throws `Malformed` for more than `kLargestRecord`.
inline void check_row_size(uint64_t bytes) {
  if (bytes <= kLargestRecord) return;
  throw Malformed(
      concat("a row of the column is over the limit of ", format_bytes(kLargestRecord)));
}

}  // namespace stoker
