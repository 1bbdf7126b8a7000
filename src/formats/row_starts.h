#pragma once

#include <array>

#include "formats/piece.h"

namespace stoker {

/// A bit for each of up to `kPieceRows` entries of lists, set if it begins a row.
class RowStarts {
 public:
  uint32_t size() const { return size_; }
  const void* data() const { return words_.data(); }

  /// From repetition levels: a byte each, or runs of one bit.
  void append(const uint8_t* levels, uint32_t count);
  void append(const Encoded& levels, uint32_t count);
  /// Moves the first `count` to `front`.
  void take(uint32_t count, RowStarts& front);

  bool has(uint32_t entry) const { return (words_[entry / 64] >> entry % 64 & 1) != 0; }
  uint32_t count_before(uint32_t end) const;
  /// The entry that begins row number `row`, which must be among them.
  uint32_t find(uint32_t row) const;

 private:
  /// Up to 56 more. `starts` has no bits beyond those.
  void append_bits(uint64_t starts, uint32_t count);

  std::array<uint64_t, kPieceRows / 64 + 2> words_{};
  uint32_t size_ = 0;
};

}  // namespace stoker
