#pragma once

#include <algorithm>
#include <cstring>

#include "base/portable.h"
#include "device/cpu/portable_isa.h"

namespace stoker::cpu {

/// A list of numbers may be read this many bytes past its end.
constexpr uint32_t kListOverread = 32;

/// Stretches of memory that are to be laid end to end.
struct ScatteredBytes {
  void prefetch() const {
    constexpr uint64_t kMostPrefetched = 512;
    for (uint32_t i = 0; i < count; ++i) {
      const uint64_t wanted = std::min(bytes(i), kMostPrefetched);
      cpu::prefetch(starts[i], wanted);
      cpu::prefetch(starts[i] + wanted + kListOverread / 2, 1);
    }
  }

  /// Most are short, so they go in blocks that may reach past their ends.
  void concatenate(uint8_t* out) const {
    const uint64_t total = places[count];
    for (uint32_t i = 0; i < count; ++i) {
      const uint8_t* const from = starts[i];
      uint8_t* const to = out + places[i];
      const uint64_t wanted = bytes(i);
      if (wanted > 16 * kListOverread || places[i + 1] + kListOverread > total) {
        std::copy_n(from, wanted, to);
      } else {
        uint64_t done = 0;
        do {
          std::memcpy(to + done, from + done, kListOverread);
        } while ((done += kListOverread) < wanted);
      }
    }
  }

  uint64_t bytes(uint32_t i) const { return places[i + 1] - places[i]; }

  const uint8_t* const* starts;
  /// Where each goes, and then where the last ends.
  const uint64_t* places;
  uint32_t count;
};

/// If the sizes differ, from int32 to int64. Returns the end of what it wrote.
inline uint8_t* copy_items(const uint8_t* items, uint64_t count, uint64_t from_size,
                           uint64_t to_size, uint8_t* __restrict out) {
  if (from_size == to_size) return std::copy_n(items, count * to_size, out);
  for (uint64_t i = 0; i < count; ++i) store<int64_t>(out + 8 * i, load<int32_t>(items + 4 * i));
  return out + 8 * count;
}

}  // namespace stoker::cpu
