#include "formats/row_starts.h"

#include <algorithm>
#include <bit>

namespace stoker {

void RowStarts::append(const uint8_t* levels, uint32_t count) {
  constexpr uint64_t kSevenBits = 0x7f7f7f7f7f7f7f7f;
  Appender appender(*this);
  uint32_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const auto eight = load<uint64_t>(levels + i);
    const uint64_t zeros = ~(((eight & kSevenBits) + kSevenBits) | eight | kSevenBits) >> 7;
    appender.add(zeros * 0x0102040810204080 >> 56, 8);
  }
  for (; i < count; ++i) appender.add(levels[i] == 0 ? 1 : 0, 1);
}

void RowStarts::take(uint32_t count, RowStarts& front) {
  const uint32_t whole = count / 64;
  front.words_ = {};
  std::copy_n(words_.begin(), whole, front.words_.begin());
  front.words_[whole] = words_[whole] & low_bits(count % 64);
  front.size_ = count;
  const auto kept = static_cast<uint32_t>(words_.size()) - 1 - whole;
  for (uint32_t i = 0; i < kept; ++i)
    words_[i] = words_[whole + i] >> count % 64 | words_[whole + i + 1] << 1 << (63 - count % 64);
  std::fill(words_.begin() + kept, words_.end(), 0);
  size_ -= count;
}

uint32_t RowStarts::count_before(uint32_t end) const {
  int count = std::popcount(words_[end / 64] & low_bits(end % 64));
  for (uint32_t i = 0; i < end / 64; ++i) count += std::popcount(words_[i]);
  return static_cast<uint32_t>(count);
}

uint32_t RowStarts::find(uint32_t row) const {
  uint32_t word = 0;
  for (; row >= static_cast<uint32_t>(std::popcount(words_[word])); ++word)
    row -= std::popcount(words_[word]);
  uint64_t bits = words_[word];
  for (; row > 0; --row) bits &= bits - 1;
  return 64 * word + std::countr_zero(bits);
}

uint32_t RowStarts::last_before(uint32_t end) const {
  uint32_t word = end / 64;
  uint64_t bits = words_[word] & low_bits(end % 64);
  while (bits == 0) bits = words_[--word];
  return 64 * word + std::bit_width(bits) - 1;
}

uint16_t* RowStarts::list(uint16_t* out) const {
  for (uint32_t first = 0; first < size_; first += 64) {
    for (uint64_t bits = words_[first / 64]; bits != 0; bits &= bits - 1)
      *out++ = static_cast<uint16_t>(first + std::countr_zero(bits));
  }
  return out;
}

}  // namespace stoker
