#pragma once

#include <algorithm>

#include "kernels/team.h"

// Every `bytes` and `input` here is word-aligned, and is read in whole words.
namespace stoker::pages {

/// For bits that are not all zero.
STOKER_SHARED uint32_t highest_bit(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(bits);
#else
  return std::bit_width(bits) - 1;
#endif
}

STOKER_SHARED uint32_t reversed(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __brev(bits);
#else
  bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
  bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
  return __builtin_bswap32((bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f));
#endif
}

/// The low word of a pair that is shifted down by `by % 32`.
STOKER_SHARED uint32_t shift_down(uint32_t low, uint32_t high, uint32_t by) {
#ifdef __CUDA_ARCH__
  return __funnelshift_r(low, high, by);
#else
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> by % 32);
#endif
}

/// The high word of a pair that is shifted up by `by % 32`.
STOKER_SHARED uint32_t shift_up(uint32_t low, uint32_t high, uint32_t by) {
#ifdef __CUDA_ARCH__
  return __funnelshift_l(low, high, by);
#else
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) << by % 32 >> 32);
#endif
}

/// The low word of bits that are shifted down, however far.
STOKER_SHARED uint32_t shift_far_down(uint64_t bits, uint32_t by) {
#ifdef __CUDA_ARCH__
  asm("shr.b64 %0, %0, %1;" : "+l"(bits) : "r"(by));
  return static_cast<uint32_t>(bits);
#else
  return by < 64 ? static_cast<uint32_t>(bits >> by) : 0;
#endif
}

STOKER_SHARED uint32_t low_bits(uint32_t bits, uint32_t count) { return bits & ~(~0U << count); }

STOKER_SHARED uint32_t word_at(const uint8_t* bytes, uint32_t index) {
  return load<uint32_t>(bytes + size_t{4} * index);
}

/// The 32 bits from this one up.
STOKER_SHARED uint32_t bits_at(const uint8_t* bytes, uint32_t bit) {
  return shift_down(word_at(bytes, bit / 32), word_at(bytes, bit / 32 + 1), bit);
}

/// Copies `count` bytes from byte `first` of `input`, which is read for a word past them.
STOKER_SHARED void copy_bytes(const Team& team, const uint8_t* input, uint32_t first,
                              uint32_t count, uint8_t* to) {
  constexpr uint32_t kSize = sizeof(Granule);
  const uint32_t head = std::min<uint32_t>(-reinterpret_cast<uintptr_t>(to) % kSize, count);
  const uint32_t body = (count - head) / kSize * kSize;
  team.each([&](uint32_t thread) {
    for (uint32_t at = head + thread * kSize; at < head + body; at += team.threads() * kSize) {
      const uint32_t bit = 8 * (first + at);
      const auto word = [&](uint32_t i) { return word_at(input, bit / 32 + i); };
      const auto shifted = [&](uint32_t i) { return shift_down(word(i), word(i + 1), bit); };
      store(to + at, Granule{{shifted(0), shifted(1), shifted(2), shifted(3)}});
    }
    const uint32_t edge = thread < head ? thread : thread + body;
    if (edge < count) to[edge] = input[first + edge];
  });
}

}  // namespace stoker::pages
