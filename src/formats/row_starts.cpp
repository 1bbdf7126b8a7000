#include "formats/row_starts.h"

#include <algorithm>
#include <bit>

#include "formats/packed.h"

namespace stoker {
namespace {

uint64_t low_bits(uint32_t count) { return (uint64_t{1} << count) - 1; }

}  // namespace

inline void RowStarts::append_bits(uint64_t starts, uint32_t count) {
  words_[size_ / 64] |= starts << size_ % 64;
  words_[size_ / 64 + 1] = starts >> 1 >> (63 - size_ % 64);
  size_ += count;
}

void RowStarts::append(const uint8_t* levels, uint32_t count) {
  constexpr uint64_t kSevenBits = 0x7f7f7f7f7f7f7f7f;
  uint32_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const auto eight = load<uint64_t>(levels + i);
    const uint64_t zeros = ~(((eight & kSevenBits) + kSevenBits) | eight | kSevenBits) >> 7;
    append_bits(zeros * 0x0102040810204080 >> 56, 8);
  }
  for (; i < count; ++i) append_bits(levels[i] == 0 ? 1 : 0, 1);
}

void RowStarts::append(const Encoded& levels, uint32_t count) {
  constexpr uint32_t kAtOnce = 56;
  for (uint32_t r = 0; r < levels.run_count; ++r) {
    const PackedRun run = levels.runs[r];
    const uint32_t length = end_of_run(levels, r, count) - run.first;
    if (run.base == 1) {
      size_ += length;
      continue;
    }
    for (uint32_t i = 0; i < length; i += kAtOnce) {
      const uint32_t part = std::min(kAtOnce, length - i);
      const uint64_t ones = run.width == 0 ? 0 : read_bits(levels.bytes, run.bit_offset + i, part);
      append_bits(ones ^ low_bits(part), part);
    }
  }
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

}  // namespace stoker
