#pragma once

#include <bit>
#include <cstdint>

#include "base/portable.h"

// Stored loader states depend on every number made here: see `LoaderState::kVersion`.
namespace stoker {

/// The SplitMix64 output for `counter` in the stream `key`. Outputs serve as keys in turn.
constexpr uint64_t random_at(uint64_t key, uint64_t counter) {
  uint64_t x = key + (counter + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// A keyed bijection on [0, size) that needs no table: a Feistel network on the next power of two,
/// applied again until the value lands in range.
class Permutation {
 public:
  /// The identity.
  Permutation() = default;

  Permutation(uint32_t size, uint64_t key) : size_(size) {
    // Networks on very few bits favour some orders.
    const int bits = size <= 64 ? 6 : 32 - std::countl_zero(size - 1);
    low_bits_ = static_cast<uint32_t>(bits / 2);
    high_bits_ = static_cast<uint32_t>(bits) - low_bits_;
    for (int round = 0; round < kRounds; ++round) {
      keys_[round] = static_cast<uint32_t>(random_at(key, round));
    }
  }

  STOKER_SHARED bool is_identity() const { return size_ == 0; }

  STOKER_SHARED uint32_t operator()(uint32_t index) const {
    if (is_identity()) return index;
    do {
      index = forward(index);
    } while (index >= size_);
    return index;
  }

  /// One pass of the network. Repeat it while the result is `size` or more.
  STOKER_SHARED uint32_t forward(uint32_t index) const {
    uint32_t low = index & ((1U << low_bits_) - 1);
    uint32_t high = index >> low_bits_;
    for (int round = 0; round < kRounds; round += 2) {
      low ^= scramble(high, keys_[round], low_bits_);
      high ^= scramble(low, keys_[round + 1], high_bits_);
    }
    return high << low_bits_ | low;
  }

 private:
  static constexpr int kRounds = 6;

  static STOKER_SHARED uint32_t scramble(uint32_t half, uint32_t key, uint32_t bits) {
    uint32_t x = (half + key) * 0x9e3779b1U;
    x = (x ^ (x >> 15)) * 0x85ebca6bU;
    return x >> (32 - bits);
  }

  uint32_t size_ = 0;
  uint32_t low_bits_ = 0;
  uint32_t high_bits_ = 0;
  uint32_t keys_[kRounds] = {};
};

}  // namespace stoker
