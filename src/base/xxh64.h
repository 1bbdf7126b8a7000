#pragma once

#include "base/portable.h"

// XXH64 with seed 0, from its specification, since the library cannot run on a GPU.
namespace stoker {
namespace xxh64_steps {

constexpr uint64_t kPrime1 = 0x9e3779b185ebca87;
constexpr uint64_t kPrime2 = 0xc2b2ae3d27d4eb4f;
constexpr uint64_t kPrime3 = 0x165667b19e3779f9;
constexpr uint64_t kPrime4 = 0x85ebca77c2b2ae63;
constexpr uint64_t kPrime5 = 0x27d4eb2f165667c5;

STOKER_SHARED uint64_t rotate(uint64_t bits, uint32_t left) {
  return bits << left | bits >> (64 - left);
}

template <class T>
STOKER_SHARED T load_unaligned(const uint8_t* from) {
  T value;
  memcpy(&value, from, sizeof value);
  return value;
}

STOKER_SHARED uint64_t absorb(uint64_t sum, uint64_t lane) {
  return rotate(sum + lane * kPrime2, 31) * kPrime1;
}

STOKER_SHARED uint64_t hash_stripes(const uint8_t* bytes, uint64_t stripes) {
  uint64_t sums[4] = {kPrime1 + kPrime2, kPrime2, 0, 0 - kPrime1};
  for (; stripes > 0; --stripes) {
    for (uint64_t& sum : sums) {
      sum = absorb(sum, load_unaligned<uint64_t>(bytes));
      bytes += 8;
    }
  }
  uint64_t hash =
      rotate(sums[0], 1) + rotate(sums[1], 7) + rotate(sums[2], 12) + rotate(sums[3], 18);
  for (const uint64_t sum : sums) hash = (hash ^ absorb(0, sum)) * kPrime1 + kPrime4;
  return hash;
}

}  // namespace xxh64_steps

STOKER_SHARED uint64_t xxh64(const uint8_t* bytes, uint64_t length) {
  using namespace xxh64_steps;
  uint64_t hash = (length >= 32 ? hash_stripes(bytes, length / 32) : kPrime5) + length;
  uint64_t at = length / 32 * 32;
  for (; at + 8 <= length; at += 8)
    hash = rotate(hash ^ absorb(0, load_unaligned<uint64_t>(bytes + at)), 27) * kPrime1 + kPrime4;
  if (at + 4 <= length) {
    hash = rotate(hash ^ load_unaligned<uint32_t>(bytes + at) * kPrime1, 23) * kPrime2 + kPrime3;
    at += 4;
  }
  for (; at < length; ++at) hash = rotate(hash ^ bytes[at] * kPrime5, 11) * kPrime1;
  hash = (hash ^ hash >> 33) * kPrime2;
  hash = (hash ^ hash >> 29) * kPrime3;
  return hash ^ hash >> 32;
}

}  // namespace stoker
