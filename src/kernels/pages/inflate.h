#pragma once

#include "kernels/pages/chain.h"

// Snappy for a team. Nothing in it waits for the element before: each output byte is first a known
// value or the distance to an earlier one, and distances are followed by doubling.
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
  /// The output is made a portion of cells at a time, of which each thread has this many.
  static constexpr uint32_t kPortion = ChainMemory::kSpareBytes / 2;
  static constexpr uint32_t kShare = kPortion / kThreads;
  /// A cell is a byte, or this plus the distance to an earlier byte that it equals.
  static constexpr uint32_t kLink = 256;
  /// Literals of this length are left to many threads.
  static constexpr uint32_t kLong = ChainMemory::kAtHand - 4;
  static constexpr uint32_t kWarp = 32;

 public:
  struct Memory {
    ChainMemory chain;
    /// The slices that end in a long literal.
    uint16_t long_slices[ChainMemory::kTile / kLong + 1];
    uint32_t long_count;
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
    team_.share(1, [&](uint32_t) { memory_.long_count = 0; });
    for (; chain_.take_tile(); written_ += chain_.length()) {
      if (chain_.next() > end_ || chain_.length() > size_ - written_) return false;
      for (first_ = 0; first_ < chain_.length(); first_ += kPortion) {
        count_ = std::min(chain_.length() - first_, uint32_t{kPortion});
        if (!team_.all([&](uint32_t thread) { return fill_cells(thread); })) return false;
        fill_long_literals();
        write_portion();
      }
    }
    return written_ == size_;
  }

 private:
  struct Parse {
    STOKER_SHARED SnappyElement operator()(const uint8_t* bytes, uint32_t /*at*/) const {
      return SnappyElement(bytes);
    }
  };

  /// The bytes of an element that lie in the portion.
  struct Part {
    uint32_t begin;
    uint32_t end;
  };

  STOKER_SHARED Part part_of(uint32_t before, uint32_t length) const {
    return {std::max(before, first_) - before,
            std::max(std::min(before + length, first_ + count_), before) - before};
  }

  STOKER_SHARED uint16_t& cell(uint32_t index) const { return memory_.chain.spare[index]; }

  /// Returns false if a copy reaches outside the output.
  STOKER_SHARED bool fill_cells(uint32_t thread) const {
    bool is_sound = true;
    chain_.for_each(thread, [&](auto element, const uint8_t* bytes, uint32_t, uint32_t before) {
      const Part part = part_of(before, element.length);
      if (part.begin >= part.end) return;
      if (element.is_literal && element.length >= kLong) {
        memory_.long_slices[Team::take_number(memory_.long_count)] = static_cast<uint16_t>(thread);
        return;
      }
      const uint32_t offset = element.is_literal ? 0 : element.offset(bytes);
      const uint32_t place = before - first_;
      if (!element.is_literal && offset - 1 >= written_ + before) {
        is_sound = false;
      } else if (offset > UINT16_MAX - kLink) {
        for (uint32_t i = part.begin; i < part.end; ++i)
          cell(place + i) = output_[written_ + before + i - offset];
      } else {
        for (uint32_t i = part.begin; i < part.end; ++i)
          cell(place + i) = element.is_literal ? bytes[element.header + i] : kLink + offset;
      }
    });
    return is_sound;
  }

  /// A warp takes what the tile has of each, and the whole team the rest of the last.
  STOKER_SHARED void fill_long_literals() const {
    if (memory_.long_count == 0) return;
    team_.share(memory_.long_count * kWarp, [&](uint32_t number) {
      chain_.for_each(memory_.long_slices[number / kWarp], [&](auto element, const uint8_t* bytes,
                                                               uint32_t at, uint32_t before) {
        if (!element.is_literal || element.length < kLong) return;
        const Part part =
            part_of(before, std::min(element.length, chain_.end_at_hand() - at - element.header));
        for (uint32_t i = part.begin + number % kWarp; i < part.end; i += kWarp)
          cell(before + i - first_) = bytes[element.header + i];
      });
    });
    const uint32_t rest = chain_.next() - std::min(chain_.next(), chain_.end_at_hand());
    const uint32_t before = chain_.length() - rest;
    const Part part = part_of(before, rest);
    team_.share(part.end - std::min(part.begin, part.end), [&](uint32_t i) {
      cell(before + part.begin + i - first_) = input_[chain_.end_at_hand() + part.begin + i];
    });
  }

  STOKER_SHARED void write_portion() const {
    struct Share {
      uint32_t cells[kShare];
    };
    PerThread<Share, kThreads> shares;
    const uint32_t start = written_ + first_;
    const auto each_cell = [&](auto step) {
      return team_.all([&](uint32_t thread) {
        uint32_t all = 0;
        STOKER_UNROLL
        for (uint32_t k = 0; k < kShare; ++k) {
          step(k * kThreads + thread, shares[thread].cells[k]);
          all |= shares[thread].cells[k];
        }
        return all < kLink;
      });
    };
    bool is_known = each_cell([&](uint32_t i, uint32_t& own) {
      own = i < count_ ? cell(i) : 0;
      if (own > kLink + i) own = output_[start + i - (own - kLink)];
    });
    while (!is_known) {
      each_cell([&](uint32_t i, uint32_t& own) { cell(i) = static_cast<uint16_t>(own); });
      is_known = each_cell([&](uint32_t i, uint32_t& own) {
        const auto hop = [&] {
          if (own < kLink) return;
          const uint32_t found = cell(i - (own - kLink));
          own = found < kLink ? found : own + found - kLink;
        };
        hop();
        hop();
      });
    }
    each_cell([&](uint32_t i, uint32_t& own) {
      if (i < count_) output_[start + i] = static_cast<uint8_t>(own);
      if (i == 0) memory_.long_count = 0;
    });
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
  /// The portion, in the tile's output.
  uint32_t first_ = 0;
  uint32_t count_ = 0;
};

}  // namespace stoker::pages
