#pragma once

#include "kernels/pages/words.h"

namespace stoker::deflate {

/// One of a Deflate block's Huffman codes (RFC 1951, section 3.2.2), in shared memory.
class Code {
 public:
  static constexpr uint32_t kMostSymbols = 288;
  /// For bits that are no symbol's.
  static constexpr uint32_t kNoSymbol = 511;

  struct Found {
    uint32_t symbol;
    uint32_t bits;
  };

  /// From each symbol's length in bits, which is 0 if it is unused. Returns whether all strings of
  /// bits begin with just one symbol's.
  STOKER_SHARED bool build(const Team& team, const uint8_t* lengths, uint32_t count) {
    team.share(kMostSymbols + kLongest + 1, [&](uint32_t i) {
      if (i >= kMostSymbols) return add_up(lengths, count, i - kMostSymbols);
      if (i >= count || lengths[i] == 0) return;
      uint32_t rank = 0;
      for (uint32_t other = 0; other < count; ++other)
        rank += lengths[other] - 1U < lengths[i] - (other < i ? 0U : 1U) ? 1 : 0;
      sorted_[rank] = static_cast<uint16_t>(i);
    });
    team.share(1U << kShort, [&](uint32_t bits) {
      const Found found = search<1>(bits);
      short_[bits] =
          static_cast<uint16_t>(found.bits <= kShort ? found.symbol << 4 | found.bits : 0);
    });
    return limits_[kLongest] == 1U << kLongest;
  }

  /// Whether it has no symbol, or one of one bit, as a code for distances may.
  STOKER_SHARED bool is_trivial() const {
    return counts_[kLongest] == counts_[1] && counts_[1] <= 1;
  }

  /// The symbol that these bits begin with.
  STOKER_SHARED Found find(uint32_t bits) const {
    const uint32_t entry = short_[pages::low_bits(bits, kShort)];
    return entry != 0 ? Found{entry >> 4, entry & 15} : search<kShort + 1>(bits);
  }

 private:
  static constexpr uint32_t kLongest = 15;
  /// Codes of up to so many bits are found in a table.
  static constexpr uint32_t kShort = 10;

  STOKER_SHARED void add_up(const uint8_t* lengths, uint32_t count, uint32_t most) {
    uint32_t limit = 0;
    uint32_t symbols = 0;
    for (uint32_t i = 0; i < count; ++i) {
      if (lengths[i] - 1U >= most) continue;
      limit += 1U << (kLongest - lengths[i]);
      ++symbols;
    }
    limits_[most] = limit;
    counts_[most] = symbols;
  }

  template <uint32_t kShortest>
  STOKER_SHARED Found search(uint32_t bits) const {
    const uint32_t code = pages::reversed(bits) >> (32 - kLongest);
    uint32_t shorter = kShortest - 1;
    STOKER_UNROLL
    for (uint32_t length = kShortest; length <= kLongest; ++length)
      shorter += code >= limits_[length] ? 1 : 0;
    if (shorter == kLongest) return {kNoSymbol, kLongest};
    return {sorted_[counts_[shorter] + ((code - limits_[shorter]) >> (kLongest - 1 - shorter))],
            shorter + 1};
  }

  /// For each length: where the codes up to that long end among those of 15 bits, and their number.
  uint32_t limits_[kLongest + 1];
  uint32_t counts_[kLongest + 1];
  /// The symbols, in their codes' order.
  uint16_t sorted_[kMostSymbols];
  uint16_t short_[1U << kShort];
};

}  // namespace stoker::deflate
