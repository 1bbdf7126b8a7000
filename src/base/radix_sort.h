#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace stoker {

/// Sorts `keys`, and moves each of `values` with its key. It takes as much memory again.
inline void radix_sort(std::span<uint64_t> keys, std::span<uint32_t> values) {
  constexpr int kMostDigitBits = 11;
  if (std::ranges::is_sorted(keys)) return;
  const auto [lowest, highest] = std::ranges::minmax(keys);
  const auto bits = static_cast<int>(std::bit_width(highest - lowest));
  const int digit_bits = std::min(kMostDigitBits, static_cast<int>(std::bit_width(keys.size())));
  const uint64_t mask = (1U << digit_bits) - 1;
  std::vector<uint64_t> spare_keys(keys.size());
  std::vector<uint32_t> spare_values(keys.size());
  std::array<std::span<uint64_t>, 2> key_sides{keys, spare_keys};
  std::array<std::span<uint32_t>, 2> value_sides{values, spare_values};
  std::vector<uint32_t> starts;
  for (int shift = 0; shift < bits; shift += digit_bits) {
    starts.assign(mask + 1, 0);
    for (const uint64_t key : key_sides[0]) ++starts[(key - lowest) >> shift & mask];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (size_t i = 0; i < keys.size(); ++i) {
      const uint32_t to = starts[(key_sides[0][i] - lowest) >> shift & mask]++;
      key_sides[1][to] = key_sides[0][i];
      value_sides[1][to] = value_sides[0][i];
    }
    std::swap(key_sides[0], key_sides[1]);
    std::swap(value_sides[0], value_sides[1]);
  }
  if (key_sides[0].data() == keys.data()) return;
  std::ranges::copy(spare_keys, keys.begin());
  std::ranges::copy(spare_values, values.begin());
}

}  // namespace stoker
