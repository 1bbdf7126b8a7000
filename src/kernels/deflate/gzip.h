#pragma once

#include "kernels/deflate/inflater.h"

// A gzip member (RFC 1952) for a team.
namespace stoker::deflate {

/// Polynomials modulo CRC-32's have their constant term in the highest bit.
STOKER_SHARED uint32_t times_x(uint32_t value) { return value >> 1 ^ (value % 2 * 0xedb88320); }

STOKER_SHARED uint32_t product(uint32_t left, uint32_t right) {
  uint32_t sum = 0;
  for (; left != 0; left <<= 1, right = times_x(right)) sum ^= (left >> 31) * right;
  return sum;
}

/// Each thread takes an equal run of the bytes, counted from their end, and neighbours' remainders
/// are then joined. `spare` has a word for each thread and 257 more.
STOKER_SHARED uint32_t crc32_of(const uint8_t* bytes, uint32_t size, uint32_t* spare) {
  constexpr uint32_t kThreads = pages::kThreads;
  const Team team(kThreads);
  uint32_t* const table = spare + kThreads;
  // What a remainder is multiplied by when a run follows it.
  uint32_t& shift = table[256];
  team.share(256, [&](uint32_t byte) {
    uint32_t value = byte;
    for (uint32_t bit = 0; bit < 8; ++bit) value = times_x(value);
    table[byte] = value;
  });
  // An odd number of words apart, the threads' bytes are in different banks of the cache.
  const uint32_t run = ((size / kThreads / 4 + 1) | 1) * 4;
  team.each([&](uint32_t thread) {
    const uint32_t end = size - std::min(size, thread * run);
    const uint32_t begin = end - std::min(end, run);
    uint32_t value = begin == 0 && (end > 0 || thread == 0) ? UINT32_MAX : 0;
    for (uint32_t i = begin; i < end; ++i) value = value >> 8 ^ table[(value ^ bytes[i]) & 255];
    spare[thread] = value;
    if (thread < kThreads - 1) return;
    value = 1U << 31;
    for (uint32_t i = 0; i < run; ++i) value = value >> 8 ^ table[value & 255];
    shift = value;
  });
  for (uint32_t apart = 1; apart < kThreads; apart *= 2) {
    team.share(kThreads / apart / 2, [&](uint32_t pair) {
      const uint32_t later = 2 * pair * apart;
      spare[later] ^= product(spare[later + apart], shift);
    });
    team.share(1, [&](uint32_t) { shift = product(shift, shift); });
  }
  return ~spare[0];
}

/// Bytes [begin, end) of `input` are what follows a member's header. Returns whether they make
/// exactly `size` bytes, with the checksum that ends them.
STOKER_SHARED bool inflate_gzip(const uint8_t* input, uint32_t begin, uint32_t end, uint8_t* output,
                                uint32_t size, Inflater::Memory& memory) {
  constexpr uint32_t kTrailerBytes = 8;
  if (end - begin <= kTrailerBytes) return false;
  const uint32_t trailer = end - kTrailerBytes;
  return pages::bits_at(input, 8 * trailer + 32) == size &&
         Inflater(input, begin, trailer, output, size, memory).run() &&
         pages::bits_at(input, 8 * trailer) == crc32_of(output, size, memory.writer.chain.spare);
}

}  // namespace stoker::deflate
