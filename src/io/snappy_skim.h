#pragma once

#include <cstdint>

namespace stoker {

/// A place between two of Snappy's elements: in the stored bytes, and in what they hold.
struct SnappyPlace {
  uint32_t stored = 0;
  uint32_t size = 0;
};

/// Passes over elements, from `place` to the first place at or after `limit` in either way. It may
/// read 4 bytes past `limit.stored`. Several times faster than decompressing them.
SnappyPlace skim_snappy(const uint8_t* stored, SnappyPlace place, SnappyPlace limit);

}  // namespace stoker
