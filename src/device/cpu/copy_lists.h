#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "base/portable.h"
#include "device/cpu/portable_isa.h"

namespace stoker::cpu {

/// A list of numbers may be read this many bytes past its end.
constexpr uint32_t kListOverread = 32;

/// Lists of items of one size, wherever they lie. There is at least one.
struct ScatteredLists {
  bool are_adjacent() const {
    bool adjacent = true;
    for (uint32_t i = 1; i < rows; ++i) adjacent &= starts[i] == starts[i - 1] + bytes(i - 1);
    return adjacent;
  }

  void prefetch() const {
    constexpr uint64_t kMostPrefetched = 512;
    for (uint32_t i = 0; i < rows; ++i) {
      const uint64_t wanted = std::min(bytes(i), kMostPrefetched);
      cpu::prefetch(starts[i], wanted);
      cpu::prefetch(starts[i] + wanted + kListOverread / 2, 1);
    }
  }

  /// Most are short, so they go in blocks that may reach past their ends.
  void concatenate(std::span<uint8_t> out) const {
    uint8_t* to = out.data();
    if (are_adjacent()) {
      std::copy_n(starts[0], out.size(), to);
      return;
    }
    prefetch();
    for (uint32_t i = 0; i < rows; ++i) {
      const uint8_t* const from = starts[i];
      const uint64_t wanted = bytes(i);
      if (wanted > 16 * kListOverread || to + wanted + kListOverread > out.data() + out.size()) {
        std::copy_n(from, wanted, to);
      } else {
        uint64_t done = 0;
        do {
          std::memcpy(to + done, from + done, kListOverread);
        } while ((done += kListOverread) < wanted);
      }
      to += wanted;
    }
  }

  uint64_t bytes(uint32_t row) const { return counts[row] * size; }

  const uint8_t* const* starts;
  const uint32_t* counts;
  uint32_t rows;
  uint64_t size;
};

/// If the sizes differ, from int32 to int64. Returns the end of what it wrote.
inline uint8_t* copy_items(const uint8_t* items, uint64_t count, uint64_t from_size,
                           uint64_t to_size, uint8_t* __restrict out) {
  if (from_size == to_size) return std::copy_n(items, count * to_size, out);
  for (uint64_t i = 0; i < count; ++i) store<int64_t>(out + 8 * i, load<int32_t>(items + 4 * i));
  return out + 8 * count;
}

}  // namespace stoker::cpu
