#pragma once

#include "kernels/pages/words.h"

// Every `bytes` and `input` here is word-aligned, and is read in whole words.
namespace stoker::pages::zstd {

/// Of a team that works on single blocks, and of one that makes a frame's output.
constexpr uint32_t kBlockThreads = 512;
constexpr uint32_t kFrameThreads = 512;

/// Bytes [begin, end) of the input.
struct Extent {
  uint32_t begin;
  uint32_t end;
};

/// The 32 bits under this one. They are arbitrary if the input has none such.
STOKER_SHARED uint32_t bits_below(const uint8_t* bytes, int32_t bit) {
  return bits_at(bytes, std::max(bit - 32, 0));
}

/// Bits [bottom, top) of the input, which are read from the top.
struct Stream {
  /// Returns false if the bytes do not end with the mark that lies above the top.
  STOKER_SHARED bool open(const uint8_t* input, Extent extent) {
    if (extent.begin >= extent.end || input[extent.end - 1] == 0) return false;
    bottom = 8 * extent.begin;
    top = 8 * (extent.end - 1) + highest_bit(input[extent.end - 1]);
    return true;
  }

  int32_t bottom;
  int32_t top;
};

/// Gives arbitrary bits past a stream's bottom, so its user checks the position.
class BackwardReader {
 public:
  STOKER_SHARED BackwardReader(const uint8_t* input, int32_t position)
      : input_(input), position_(position), high_(below(0)), low_(below(1)), next_(below(2)) {}

  STOKER_SHARED int32_t position() const { return position_; }
  /// The next 32 bits, the first of them highest.
  STOKER_SHARED uint32_t peek() const { return shift_down(low_, high_, position_); }

  /// Fewer than 32.
  STOKER_SHARED void skip(uint32_t count) {
    const int32_t before = position_;
    position_ -= static_cast<int32_t>(count);
    if (((before ^ position_) & 32) == 0) return;
    high_ = low_;
    low_ = next_;
    next_ = below(2);
  }

  STOKER_SHARED uint32_t take(uint32_t count) {
    const uint32_t bits = shift_up(peek(), 0, count);
    skip(count);
    return bits;
  }

 private:
  STOKER_SHARED uint32_t below(int32_t words) const {
    return word_at(input_, std::max((position_ >> 5) - words, 0));
  }

  const uint8_t* input_;
  int32_t position_;
  uint32_t high_;
  uint32_t low_;
  /// Loaded early, to hide the wait.
  uint32_t next_;
};

/// Numbers below 512, which threads add at once and can then rank.
struct NumberSet {
  STOKER_SHARED static void clear(const Team& team, NumberSet* sets, uint32_t count) {
    team.share(count * kWords, [&](uint32_t i) { sets[i / kWords].words[i % kWords] = 0; });
  }

  STOKER_SHARED void add(uint32_t number) { Team::set_bit(words, number); }

  STOKER_SHARED uint32_t count_below(uint32_t number) const {
    uint32_t count = count_ones(low_bits(words[number / 32], number % 32));
    for (uint32_t i = 0; i < number / 32; ++i) count += count_ones(words[i]);
    return count;
  }

  static constexpr uint32_t kWords = 512 / 32;
  /// One more, so that the sets of an array start in different banks.
  uint32_t words[kWords + 1];
};

/// The last of `count` rising values that is at most `value`, or else the first.
template <class ValueAt>
STOKER_SHARED uint32_t find_last_within(uint32_t count, uint32_t value, ValueAt value_at) {
  uint32_t found = 0;
  for (uint32_t left = count; left > 1; left -= left / 2) {
    if (value_at(found + left / 2) <= value) found += left / 2;
  }
  return found;
}

}  // namespace stoker::pages::zstd
