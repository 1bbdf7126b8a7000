#pragma once

#include <algorithm>
#include <array>

#include "base/portable.h"
#include "formats/piece.h"

namespace stoker {

/// A bit for each of up to `kPieceRows` entries of lists, set if it begins a row.
class RowStarts {
 public:
  uint32_t size() const { return size_; }
  const void* data() const { return words_.data(); }

  /// From repetition levels: a byte each, or a run of one bit each.
  void append(const uint8_t* levels, uint32_t count);
  void append(const uint8_t* bytes, const PackedRun& run, uint32_t count) {
    constexpr uint32_t kAtOnce = 56;
    if (run.base == 1) {
      size_ += count;
      return;
    }
    for (uint32_t i = 0; i < count; i += kAtOnce) {
      const uint32_t part = std::min(kAtOnce, count - i);
      const uint32_t bit = run.bit_offset + i;
      const uint64_t ones = run.width == 0 ? 0 : load<uint64_t>(bytes + bit / 8) >> bit % 8;
      append_bits(~ones & low_bits(part), part);
    }
  }
  /// Moves the first `count` to `front`.
  void take(uint32_t count, RowStarts& front);

  bool has(uint32_t entry) const { return (words_[entry / 64] >> entry % 64 & 1) != 0; }
  uint32_t count_before(uint32_t end) const;
  /// The entry that begins row number `row`, which must be among them.
  uint32_t find(uint32_t row) const;

 private:
  static uint64_t low_bits(uint32_t count) { return (uint64_t{1} << count) - 1; }
  /// Up to 56 more. `starts` has no bits beyond those.
  void append_bits(uint64_t starts, uint32_t count) {
    words_[size_ / 64] |= starts << size_ % 64;
    words_[size_ / 64 + 1] = starts >> 1 >> (63 - size_ % 64);
    size_ += count;
  }

  std::array<uint64_t, kPieceRows / 64 + 2> words_{};
  uint32_t size_ = 0;
};

}  // namespace stoker
