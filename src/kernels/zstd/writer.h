#pragma once

#include "kernels/zstd/sequences.h"

// Writes the output. Sequences are carried out a portion at a time: each byte is a known value or
// the place of an earlier one, and places are followed by doubling.
namespace stoker::pages::zstd {

/// Bytes that start somewhere in an aligned buffer, which can be read for a word past them.
struct Source {
  const uint8_t* bytes;
  uint32_t first;
};

STOKER_SHARED void fill(const Team& team, uint8_t value, uint8_t* to, uint32_t count) {
  team.share(count, [&](uint32_t i) { to[i] = value; });
}

STOKER_SHARED void copy(const Team& team, Source from, uint8_t* to, uint32_t count) {
  constexpr uint32_t kSize = sizeof(Granule);
  const uint32_t head = std::min<uint32_t>(-reinterpret_cast<uintptr_t>(to) % kSize, count);
  const uint32_t body = (count - head) / kSize * kSize;
  team.each([&](uint32_t thread) {
    for (uint32_t at = head + thread * kSize; at < head + body; at += kThreads * kSize) {
      const uint32_t bit = 8 * (from.first + at);
      const auto word = [&](uint32_t i) { return word_at(from.bytes, bit / 32 + i); };
      const auto shifted = [&](uint32_t i) { return shift_down(word(i), word(i + 1), bit); };
      store(to + at, Granule{{shifted(0), shifted(1), shifted(2), shifted(3)}});
    }
    const uint32_t edge = thread < head ? thread : thread + body;
    if (edge < count) to[edge] = from.bytes[from.first + edge];
  });
}

/// Lives in shared memory.
class SequenceWriter {
 public:
  /// The batch has `count` sequences, which have been checked.
  STOKER_SHARED void write(const Team& team, const Progress* batch, uint32_t count,
                           const uint8_t* literals, uint8_t* output) {
    const uint32_t end = batch[count].bytes;
    for (uint32_t first = batch[0].bytes; first < end; first += kPortion) {
      const Extent portion{first, std::min(first + kPortion, end)};
      const auto is_idle = [&](uint32_t thread) { return first + thread * kShare >= end; };
      bool is_known = team.all([&](uint32_t thread) {
        return is_idle(thread) || fill_cells(batch, count, literals, output, portion, thread);
      });
      uint32_t side = 0;
      for (; !is_known; side ^= 1)
        is_known =
            team.all([&](uint32_t thread) { return is_idle(thread) || follow(side, thread); });
      team.share(portion.end - first,
                 [&](uint32_t i) { output[first + i] = static_cast<uint8_t>(cells_[side][i]); });
    }
  }

 private:
  static constexpr uint32_t kShare = 8;
  static constexpr uint32_t kPortion = kShare * kThreads;
  /// A cell is a byte, or this plus the place in the portion of an earlier byte that it equals.
  static constexpr uint32_t kLink = 256;

  /// Returns whether all are bytes.
  STOKER_SHARED bool put(const uint32_t (&cells)[kShare], uint32_t side, uint32_t thread) {
    const auto pair = [&](uint32_t i) { return cells[2 * i] | cells[2 * i + 1] << 16; };
    store(cells_[side] + thread * kShare, Granule{{pair(0), pair(1), pair(2), pair(3)}});
    return ((pair(0) | pair(1) | pair(2) | pair(3)) & 0xff00ff00) == 0;
  }

  STOKER_SHARED bool fill_cells(const Progress* batch, uint32_t count, const uint8_t* literals,
                                const uint8_t* output, Extent portion, uint32_t thread) {
    const uint32_t first = portion.begin + thread * kShare;
    const Progress* next =
        batch + find_last_within(count, first, [&](uint32_t i) { return batch[i].bytes; });
    uint32_t match = 0;
    uint32_t end = 0;
    uint32_t to_literal = 0;
    uint32_t offset = 0;
    uint32_t cells[kShare];
    const uint8_t* sources[kShare];
    STOKER_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) {
      const uint32_t at = std::min(first + i, portion.end - 1);
      if (at >= end) {
        to_literal = next->literals - next->bytes;
        ++next;
        match = next->literals - to_literal;
        end = next->bytes;
        offset = next->offset();
      }
      uint32_t from = at - offset;
      // A match that overlaps itself repeats its first period, which spares rounds of doubling.
      if (at >= match && from >= match) from = match - offset + (at - match) % offset;
      cells[i] = kLink + from - portion.begin;
      sources[i] = at < match             ? literals + (at + to_literal)
                   : from < portion.begin ? output + from
                                          : nullptr;
    }
    // Apart from the branches above, so that the loads wait together.
    STOKER_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) {
      if (sources[i] != nullptr) cells[i] = *sources[i];
    }
    return put(cells, 0, thread);
  }

  STOKER_SHARED bool follow(uint32_t side, uint32_t thread) {
    const auto own = load<Granule>(cells_[side] + thread * kShare);
    uint32_t cells[kShare];
    STOKER_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) {
      cells[i] = own.words[i / 2] >> i % 2 * 16 & 0xffff;
      if (cells[i] >= kLink) cells[i] = cells_[side][cells[i] - kLink];
    }
    return put(cells, side ^ 1, thread);
  }

  alignas(Granule) uint16_t cells_[2][kPortion];
};

}  // namespace stoker::pages::zstd
