#pragma once

#include "kernels/pages/cells.h"
#include "kernels/zstd/sequences.h"

namespace stoker::pages::zstd {

/// Carries out sequences. Lives in shared memory.
class SequenceWriter {
 public:
  /// The `count` sequences have been checked, and another marks their end. The last may have no
  /// match.
  STOKER_SHARED void write(const Team& team, const Sequence* batch, uint32_t count,
                           uint8_t* output) {
    const uint32_t end = batch[count].begin;
    PerThread<Cells, kFrameThreads> own;
    for (uint32_t first = batch[0].begin; first < end; first += kPortion) {
      const uint32_t size = std::min(end - first, uint32_t{kPortion});
      team.share(kPortion / kRow,
                 [&](uint32_t row) { rows_[row] = map_row(batch, count, first + row * kRow); });
      team.each([&](uint32_t thread) {
        own[thread].fill(thread, size, [&](uint32_t k, uint32_t place) {
          const uint32_t from =
              find_source(batch, rows_[Cells::row_of(thread, k)], thread % kRow, first + place);
          // Literals wait at or after their places, so only matches make links.
          return ByteSource{output, from, from - first};
        });
        own[thread].publish(thread, size, cells_);
      });
      team.each_unsynced(
          [&](uint32_t thread) { own[thread].write(thread, size, cells_, output + first); });
    }
    team.sync();
  }

 private:
  static constexpr uint32_t kPortion = 8192;
  using Cells = OwnCells<kPortion / kFrameThreads>;

  /// The sequence of a row's first byte, and a bit for each later byte that begins another.
  struct alignas(8) Row {
    uint32_t sequence;
    uint32_t beginnings;
  };

  STOKER_SHARED static Row map_row(const Sequence* batch, uint32_t count, uint32_t at) {
    Row row{find_last_within(count, at, [&](uint32_t i) { return batch[i].begin; }), 0};
    STOKER_UNROLL
    for (uint32_t i = 1; i <= kRow / kShortestMatch + 1; ++i) {
      const uint32_t bit = batch[std::min(row.sequence + i, count - 1)].begin - at;
      row.beginnings |= bit < kRow ? 1U << bit : 0;
    }
    row.beginnings &= ~1U;
    return row;
  }

  /// Where in the output the value of byte `at` is.
  STOKER_SHARED static uint32_t find_source(const Sequence* batch, Row row, uint32_t in_row,
                                            uint32_t at) {
    const Sequence* const sequence =
        batch + row.sequence + count_ones(row.beginnings & ((2U << in_row) - 1));
    const uint32_t literal = at - sequence->begin + sequence->literals;
    const uint32_t earlier = at - sequence->offset;
    return literal < sequence[1].literals ? literal : earlier;
  }

  Row rows_[kPortion / kRow];
  uint16_t cells_[kPortion];
};

}  // namespace stoker::pages::zstd
