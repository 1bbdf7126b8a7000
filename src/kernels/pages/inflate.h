#pragma once

#include "kernels/pages/cells.h"
#include "kernels/pages/chain.h"
#include "kernels/pages/words.h"

// Snappy for a team. Nothing in it waits for the element before.
namespace stoker::pages {

struct SnappyElement {
  static constexpr uint32_t kLongestInline = 60;

  STOKER_SHARED explicit SnappyElement(const uint8_t* at) {
    constexpr uint32_t kTooLong = 1 << 24;
    const uint32_t kind = at[0] & 3;
    const uint32_t code = at[0] >> 2;
    is_literal = kind == 0;
    length = kind == 1 ? (code & 7) + 4 : code + 1;
    header = kind + 1 + kind / 3;
    if (is_literal && length > kLongestInline) {
      header += length - kLongestInline;
      length = std::min(number_after(at), uint32_t{kTooLong}) + 1;
    }
    stored = header + (is_literal ? length : 0);
  }

  /// Of a copy.
  STOKER_SHARED uint32_t offset(const uint8_t* at) const {
    if (header > 3) return number_after(at);
    return (header == 2 ? at[0] >> 5 : at[2]) << 8 | at[1];
  }

  uint32_t header;
  uint32_t length;
  uint32_t stored;
  bool is_literal;

 private:
  STOKER_SHARED uint32_t number_after(const uint8_t* at) const {
    const uint32_t all = at[1] | at[2] << 8 | at[3] << 16 | uint32_t{at[4]} << 24;
    return all & UINT32_MAX >> 8 * (5 - header);
  }
};

class Inflater {
  static constexpr uint32_t kPortion = ChainMemory::kSpareBytes / 4;
  using Cells = OwnCells<kPortion / kThreads>;

 public:
  struct Memory {
    ChainMemory chain;
    /// A bit for each byte of the portion that begins an element.
    uint32_t beginnings[kPortion / kRow];
  };

  /// The elements are bytes [begin, end) of `input`, which is read as a `Chain` does.
  STOKER_SHARED Inflater(const uint8_t* input, uint32_t begin, uint32_t end, uint8_t* output,
                         uint32_t size, Memory& memory)
      : chain_(input, begin, end, {}, memory.chain),
        input_(input),
        end_(end),
        output_(output),
        size_(size),
        memory_(memory) {}

  /// Returns whether they make exactly `size` bytes.
  STOKER_SHARED bool run() {
    team_.each_unsynced([&](uint32_t thread) { clear_beginnings(thread); });
    for (; chain_.take_tile(); written_ += chain_.length()) {
      if (chain_.next() > end_ || chain_.length() > size_ - written_) return false;
      // What the last literal has beyond the tile.
      const uint32_t rest = chain_.next() - std::min(chain_.next(), chain_.end_at_hand());
      const uint32_t length = chain_.length() - rest;
      for (uint32_t first = 0; first < length; first += kPortion) {
        const uint32_t count = std::min(length - first, uint32_t{kPortion});
        if (!team_.all([&](uint32_t thread) { return mark(thread, first, count); })) return false;
        write_portion(written_ + first, count);
      }
      if (rest > 0)
        copy_bytes(team_, input_, chain_.end_at_hand(), rest, output_ + written_ + length);
    }
    return written_ == size_;
  }

 private:
  struct Parse {
    STOKER_SHARED SnappyElement operator()(const uint8_t* bytes, uint32_t /*at*/) const {
      return SnappyElement(bytes);
    }
  };

  STOKER_SHARED void clear_beginnings(uint32_t thread) const {
    if (thread < kPortion / kRow) memory_.beginnings[thread] = 1;
  }

  /// The portion is `count` bytes of the tile's output, from `first`. An element leaves a mark in
  /// its first cell of each row: twice the distance from a byte's place to its source, plus one if
  /// that is in the input. Returns false if a copy reaches outside the output.
  STOKER_SHARED bool mark(uint32_t thread, uint32_t first, uint32_t count) const {
    if (chain_.length_before(thread) >= first + count || chain_.length_before(thread + 1) <= first)
      return true;
    bool is_sound = true;
    chain_.for_each(thread, [&](auto element, const uint8_t* bytes, uint32_t at, uint32_t before) {
      const uint32_t begin = std::max(before, first) - first;
      const uint32_t end = std::min(std::max(before + element.length, first) - first, count);
      if (begin >= end) return;
      const uint32_t offset = element.offset(bytes);
      is_sound &= element.is_literal || offset - 1 < written_ + before;
      const uint32_t mark =
          element.is_literal ? 2 * (at + element.header + first - before) + 1 : 2 * (0 - offset);
      Team::set_bit(memory_.beginnings, begin);
      for (uint32_t place = begin; place < end; place = (place | (kRow - 1)) + 1)
        memory_.chain.spare[place] = mark;
    });
    return is_sound;
  }

  STOKER_SHARED void write_portion(uint32_t start, uint32_t count) const {
    uint32_t* const cells = memory_.chain.spare;
    PerThread<Cells, kThreads> own;
    team_.each([&](uint32_t thread) {
      own[thread].fill(thread, count, [&](uint32_t k, uint32_t place) {
        const uint32_t row = Cells::row_of(thread, k);
        const uint32_t up_to_own = memory_.beginnings[row] & ((2U << thread % kRow) - 1);
        const uint32_t mark = cells[row * kRow + highest_bit(up_to_own)];
        const uint32_t from = place + (static_cast<int32_t>(mark) >> 1);
        const bool is_literal = mark % 2 != 0;
        return ByteSource{is_literal ? input_ : output_, is_literal ? from : start + from,
                          is_literal ? place : from};
      });
    });
    team_.each([&](uint32_t thread) {
      own[thread].publish(thread, count, cells);
      clear_beginnings(thread);
    });
    team_.each([&](uint32_t thread) { own[thread].write(thread, count, cells, output_ + start); });
  }

  const Team team_{kThreads};
  Chain<Parse> chain_;
  const uint8_t* input_;
  uint32_t end_;
  uint8_t* output_;
  uint32_t size_;
  Memory& memory_;
  /// Before this tile.
  uint32_t written_ = 0;
};

}  // namespace stoker::pages
