#pragma once

#include <algorithm>
#include <bit>
#include <span>

#include "base/portable.h"
#include "stoker/dataset.h"

namespace stoker {

/// Which of 64 consecutive rows are chosen. At least one is.
struct PickWord {
  uint64_t bits;
  /// The row of the lowest bit, counted from an origin. A multiple of 64.
  uint32_t first;
  /// The chosen rows in the words before it.
  uint32_t before;
};

/// The chosen rows of a range, as a bitmap that leaves out its empty words.
struct Picks {
  /// Only then are there no words.
  bool is_whole() const { return words.empty(); }
  uint64_t size() const { return rank(rows.end) - rank(rows.begin); }

  /// Counts the chosen rows below `row`, from a start that is the same for any part of the picks.
  uint64_t rank(uint64_t row) const {
    if (is_whole()) return row;
    const auto next = std::ranges::partition_point(
        words, [&](const PickWord& word) { return origin + word.first < row; });
    if (next == words.begin()) return next->before;
    const PickWord& word = *(next - 1);
    const uint64_t bit = row - origin - word.first;
    return word.before + std::popcount(bit < 64 ? word.bits & ((1ULL << bit) - 1) : word.bits);
  }

  /// Chosen row number `index`, which is below `size()`.
  uint64_t operator[](uint64_t index) const {
    index += rank(rows.begin);
    if (is_whole()) return index;
    const PickWord& word = *(std::ranges::upper_bound(words, index, {}, &PickWord::before) - 1);
    uint64_t bits = word.bits;
    for (index -= word.before; index > 0; --index) bits &= bits - 1;
    return origin + word.first + std::countr_zero(bits);
  }

  /// The first chosen row from `row` on, and the last before it. There must be one.
  uint64_t first_from(uint64_t row) const { return (*this)[rank(row) - rank(rows.begin)]; }
  uint64_t last_before(uint64_t row) const { return (*this)[rank(row) - rank(rows.begin) - 1]; }

  /// Those with these numbers, of which there must be some.
  Picks part(Range indices) const {
    const Range kept{(*this)[indices.begin], (*this)[indices.end - 1] + 1};
    if (kept.size() == indices.size()) return {kept};
    const auto from = [&](uint64_t row) {
      return std::ranges::partition_point(
          words, [&](const PickWord& word) { return origin + word.first + 64 <= row; });
    };
    return {kept, origin, {from(kept.begin), from(kept.end - 1) + 1}};
  }

  template <class Take>
  void for_each(Take take) const {
    for (uint64_t row = rows.begin; is_whole() && row < rows.end; ++row) take(row);
    for (const PickWord& word : words) {
      for (uint64_t bits = word.bits; bits != 0; bits &= bits - 1) {
        const uint64_t row = origin + word.first + std::countr_zero(bits);
        if (row >= rows.begin && row < rows.end) take(row);
      }
    }
  }

  /// From the first chosen row to just after the last. The end words may have bits outside it,
  /// which do not count.
  Range rows;
  uint64_t origin = 0;
  std::span<const PickWord> words{};
};

}  // namespace stoker
