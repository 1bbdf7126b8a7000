#pragma once

#include "base/portable.h"
#include "base/replan_request.h"

namespace stoker {

/// A large page's Snappy stream, left in the file. Common writers compress each 64 KiB alone, so a
/// GPU can take just the blocks that a page slice needs.
class SnappyBlocks {
 public:
  static constexpr uint32_t kBytes = 64 * kKiB;
  /// For reading one. The few that would need more are refused.
  static constexpr uint32_t kCapacity = 68 * kKiB;

  /// Its elements are bytes [begin, end) of what `read` wrote, and should hold `size`.
  struct Block {
    uint32_t begin;
    uint32_t end;
    uint32_t size;
  };

  /// Changes when it moves to another page.
  virtual uint64_t page() const = 0;
  /// Throws `BlockRefusal`.
  virtual Block read(uint64_t number, uint8_t* out) = 0;

 protected:
  ~SnappyBlocks() = default;
};

/// A stream is damaged, or not in such blocks, so the host must decompress it.
struct BlockRefusal : ReplanRequest {};

}  // namespace stoker
