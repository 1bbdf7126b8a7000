#pragma once

#include "kernels/pages/cells.h"
#include "kernels/pages/chain.h"
#include "kernels/pages/words.h"

namespace stoker::pages {

/// Carries out the literals and copies that a `Chain` finds. None waits for the one before.
///
/// An element says if it `is_literal`. Its `source(bytes, at)` is then where its bytes are among
/// the `literals`, and otherwise how far back its copy begins.
template <uint32_t kPerByte>
class TileWriter {
  static constexpr uint32_t kPortion = ChainMemory::kSpareBytes / 4;
  using Cells = OwnCells<kPortion / kThreads>;

 public:
  struct Memory {
    BasicChainMemory<kPerByte> chain;
    /// A bit for each byte of the portion that begins an element.
    uint32_t beginnings[kPortion / kRow];
  };

  STOKER_SHARED TileWriter(const uint8_t* literals, uint8_t* output, Memory& memory)
      : literals_(literals), output_(output), memory_(memory) {
    team_.each_unsynced([&](uint32_t thread) { clear_beginnings(thread); });
  }

  /// Writes bytes [first, end) of what the chain's tile holds. That begins at byte `start` of the
  /// output, which may be before its first. Returns false if a copy reaches before the output.
  template <class Chain>
  STOKER_SHARED bool write(const Chain& chain, int32_t start, uint32_t first, uint32_t end) const {
    for (; first < end; first += kPortion) {
      const uint32_t count = std::min(end - first, uint32_t{kPortion});
      if (!team_.all([&](uint32_t thread) { return mark(chain, thread, start, first, count); }))
        return false;
      write_portion(start + first, count);
    }
    return true;
  }

 private:
  STOKER_SHARED void clear_beginnings(uint32_t thread) const {
    if (thread < kPortion / kRow) memory_.beginnings[thread] = 1;
  }

  /// The portion is `count` bytes of the tile's output, from `first`. An element leaves a mark in
  /// its first cell of each row: twice the distance from a byte's place to its source, plus one if
  /// that is among the literals.
  template <class Chain>
  STOKER_SHARED bool mark(const Chain& chain, uint32_t thread, int32_t start, uint32_t first,
                          uint32_t count) const {
    if (chain.length_before(thread) >= first + count || chain.length_before(thread + 1) <= first)
      return true;
    bool is_sound = true;
    chain.for_each(thread, [&](auto element, const uint8_t* bytes, uint32_t at, uint32_t before) {
      const uint32_t begin = std::max(before, first) - first;
      const uint32_t end = std::min(std::max(before + element.length, first) - first, count);
      if (begin >= end) return;
      const uint32_t source = element.source(bytes, at);
      const uint32_t reach = std::max(start + static_cast<int32_t>(before), 0);
      is_sound &= element.is_literal || source - 1 < reach;
      const uint32_t mark =
          element.is_literal ? 2 * (source + first - before) + 1 : 2 * (0 - source);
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
        return ByteSource{is_literal ? literals_ : output_, is_literal ? from : start + from,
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
  const uint8_t* literals_;
  uint8_t* output_;
  Memory& memory_;
};

}  // namespace stoker::pages
