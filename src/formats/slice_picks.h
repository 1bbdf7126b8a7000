#pragma once

#include "base/picks.h"

namespace stoker {

/// Which of a page slice's rows are chosen. It refers to the words of a `Picks`.
class SlicePicks {
 public:
  /// `rows` lie within those of `picks`, which are not whole.
  SlicePicks(const Picks& picks, Range rows)
      : first_(static_cast<uint32_t>(rows.begin - picks.origin)),
        rows_(static_cast<uint32_t>(rows.size())),
        before_(static_cast<uint32_t>(picks.rank(rows.begin))),
        size_(static_cast<uint32_t>(picks.rank(rows.end)) - before_) {
    const auto begin = std::ranges::partition_point(
        picks.words, [&](const PickWord& word) { return uint64_t{word.first} + 64 <= first_; });
    words_ = {begin, std::partition_point(begin, picks.words.end(), [&](const PickWord& word) {
                return word.first < uint64_t{first_} + rows_;
              })};
  }

  /// The most words that so many rows can have.
  static constexpr uint32_t most_words(uint32_t rows) { return rows / 64 + 2; }

  uint32_t size() const { return size_; }
  /// Null if every row is chosen, as `PageSlice::picks` then is.
  const SlicePicks* unless_whole() const { return size_ < rows_ ? this : nullptr; }
  size_t word_count() const { return words_.size(); }

  /// Calls `take` with each word, changed to count from the page slice's first row and to have no
  /// bits outside it. Its `first` may then be any number.
  template <class Take>
  void for_each_word(Take take) const {
    const uint32_t first = first_;
    const uint32_t rows = rows_;
    const uint32_t before = before_;
    for (const PickWord& word : words_) {
      PickWord own{word.bits, word.first - first, word.before - before};
      if (word.first < first) own = {word.bits >> (first - word.first), 0, 0};
      if (rows - own.first < 64) own.bits &= (uint64_t{1} << (rows - own.first)) - 1;
      take(own);
    }
  }

  /// Calls `take` with each chosen row's number in the page slice.
  template <class Take>
  void for_each(Take take) const {
    for_each_word([&](PickWord word) {
      for (; word.bits != 0; word.bits &= word.bits - 1)
        take(word.first + static_cast<uint32_t>(std::countr_zero(word.bits)));
    });
  }

 private:
  std::span<const PickWord> words_;
  uint32_t first_;
  uint32_t rows_;
  uint32_t before_;
  uint32_t size_;
};

}  // namespace stoker
