#include "io/snappy_skim.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/portable.h"

namespace stoker {
namespace {

constexpr uint32_t kLongestInline = 60;

/// Both parts of a place are in one word, so that a step is one addition.
constexpr uint64_t pack(uint64_t stored, uint64_t size) { return size << 32 | stored; }
constexpr uint32_t stored_of(uint64_t place) { return static_cast<uint32_t>(place); }
constexpr uint32_t size_of(uint64_t place) { return static_cast<uint32_t>(place >> 32); }

constexpr bool is_before(uint64_t place, SnappyPlace limit) {
  return stored_of(place) < limit.stored && size_of(place) < limit.size;
}

/// By tag; 0 for a literal whose length follows that.
constexpr std::array<uint64_t, 256> kSteps = [] {
  std::array<uint64_t, 256> steps{};
  for (uint32_t code = 0; code < 64; ++code) {
    if (code < kLongestInline) steps[code << 2] = pack(code + 2, code + 1);
    steps[code << 2 | 1] = pack(2, code % 8 + 4);
    steps[code << 2 | 2] = pack(3, code + 1);
    steps[code << 2 | 3] = pack(5, code + 1);
  }
  return steps;
}();

inline void step(const uint8_t* stored, uint64_t& place) {
  constexpr uint32_t kTooLong = 1 << 24;
  const uint8_t* const at = stored + stored_of(place);
  place += kSteps[*at];
  if (kSteps[*at] != 0) [[likely]] {
    return;
  }
  const uint32_t extra = (*at >> 2) + 1 - kLongestInline;
  const uint32_t length =
      std::min(load<uint32_t>(at + 1) & UINT32_MAX >> 8 * (4 - extra), kTooLong) + 1;
  place += pack(1 + extra + length, length);
}

/// Each step waits for the last, so several walks go at once, from guessed starts. The true one
/// soon falls in with each of them, and can then jump to its end.
uint64_t leap(const uint8_t* stored, uint64_t place, SnappyPlace limit) {
  constexpr uint32_t kWalks = 8;
  // The last bytes are left out, since the limit on the size most likely lies there.
  const uint32_t first = stored_of(place);
  const uint32_t part = (limit.stored - first) / 16 * 15 / kWalks;
  const auto start = [&](uint32_t walk) { return first + walk * part; };
  std::array<uint64_t, kWalks> ends{};
  for (uint32_t i = 0; i < kWalks; ++i) ends[i] = start(i);
  for (bool has_moved = true; std::exchange(has_moved, false);) {
#pragma GCC unroll 8
    for (uint32_t i = 0; i < kWalks; ++i) {
      if (stored_of(ends[i]) >= start(i + 1)) continue;
      step(stored, ends[i]);
      has_moved = true;
    }
  }
  for (uint32_t i = 0; i < kWalks; ++i) {
    const SnappyPlace end{start(i + 1), limit.size};
    uint64_t guess = start(i);
    while (is_before(place, end) && stored_of(guess) != stored_of(place))
      step(stored, stored_of(guess) < stored_of(place) ? guess : place);
    if (!is_before(place, end)) continue;
    if (size_of(place + ends[i] - guess) > limit.size) break;
    place += ends[i] - guess;
  }
  return place;
}

}  // namespace

SnappyPlace skim_snappy(const uint8_t* stored, SnappyPlace from, SnappyPlace limit) {
  // Guesses seldom fall in with the true walk among long literals.
  constexpr uint32_t kSample = 64;
  constexpr uint32_t kShortOnAverage = 8;
  uint64_t place = pack(from.stored, from.size);
  while (is_before(place, limit)) {
    const uint32_t start = stored_of(place);
    for (uint32_t i = 0; i < kSample && is_before(place, limit); ++i) step(stored, place);
    if (is_before(place, limit) && stored_of(place) - start <= kSample * kShortOnAverage) {
      place = leap(stored, place, limit);
      break;
    }
  }
  while (is_before(place, limit)) step(stored, place);
  return {stored_of(place), size_of(place)};
}

}  // namespace stoker
