#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "base/portable.h"

namespace stoker::cpu {

/// A list of numbers may be read this many bytes past its end.
constexpr uint32_t kListOverread = 32;

/// Copies rows end to end. Most are short, so they go in blocks that may reach past their ends.
inline void concatenate(const uint8_t* const* rows, const uint32_t* counts, uint32_t row_count,
                        uint64_t size, std::span<uint8_t> out) {
  using Block = std::array<uint8_t, kListOverread>;
  uint8_t* to = out.data();
  for (uint32_t i = 0; i < row_count; ++i) {
    const uint64_t bytes = counts[i] * size;
    if (bytes > 16 * sizeof(Block) || to + bytes + sizeof(Block) > out.data() + out.size()) {
      std::copy_n(rows[i], bytes, to);
    } else {
      uint64_t done = 0;
      do {
        store(to + done, load<Block>(rows[i] + done));
      } while ((done += sizeof(Block)) < bytes);
    }
    to += bytes;
  }
}

/// If the sizes differ, from int32 to int64. Returns the end of what it wrote.
inline uint8_t* copy_items(const uint8_t* items, uint64_t count, uint64_t from_size,
                           uint64_t to_size, uint8_t* __restrict out) {
  if (from_size == to_size) return std::copy_n(items, count * to_size, out);
  for (uint64_t i = 0; i < count; ++i) store<int64_t>(out + 8 * i, load<int32_t>(items + 4 * i));
  return out + 8 * count;
}

}  // namespace stoker::cpu
