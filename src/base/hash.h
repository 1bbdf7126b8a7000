#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/byte_cursor.h"

namespace stoker {

inline uint64_t hash_bytes(Bytes bytes, uint64_t seed) {
  return XXH64(bytes.data(), bytes.size(), seed);
}

}  // namespace stoker
