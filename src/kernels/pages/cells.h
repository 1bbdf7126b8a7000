#pragma once

#include "kernels/team.h"

// How a team carries out copies without waiting for one before the next. The output is made a
// portion at a time. Each byte is first a cell, which holds its value or a link to an earlier byte
// of the portion that it equals, and links are followed by doubling.
namespace stoker::pages {

/// A warp takes a row of cells at a time, so that its loads lie close together.
constexpr uint32_t kRow = 32;

/// One thread's cells.
template <uint32_t kCount>
class OwnCells {
 public:
  STOKER_SHARED static uint32_t row_of(uint32_t thread, uint32_t k) {
    return thread / kRow * kCount + k;
  }
  STOKER_SHARED static uint32_t place_of(uint32_t thread, uint32_t k) {
    return row_of(thread, k) * kRow + thread % kRow;
  }

  /// The portion has `size` bytes. `source(k, place)` says where a byte comes from, and is also
  /// asked about places past the end. No byte of the portion's own is read.
  template <class Source>
  STOKER_SHARED void fill(uint32_t thread, uint32_t size, Source source) {
    if (place_of(thread, 0) >= size) return;
    STOKER_UNROLL
    for (uint32_t k = 0; k < kCount; ++k) {
      const uint32_t place = place_of(thread, k);
      const auto [bytes, at, link] = source(k, place);
      cells_[k] = place < size ? kLink + link : 0;
      if (place < size && link >= place) cells_[k] = bytes[at];
    }
  }

  template <class Cell>
  STOKER_SHARED void publish(uint32_t thread, uint32_t size, volatile Cell* all) const {
    if (place_of(thread, 0) >= size) return;
    STOKER_UNROLL
    for (uint32_t k = 0; k < kCount; ++k) all[place_of(thread, k)] = static_cast<Cell>(cells_[k]);
  }

  /// Once all are published. It needs no barrier: whatever a cell holds at any time is true, and
  /// leads to an earlier one.
  template <class Cell>
  STOKER_SHARED void write(uint32_t thread, uint32_t size, volatile Cell* all, uint8_t* portion) {
    if (place_of(thread, 0) >= size) return;
    while (has_links()) {
      STOKER_UNROLL
      for (uint32_t& cell : cells_) {
        if (cell >= kLink) cell = all[cell - kLink];
      }
      publish(thread, size, all);
    }
    STOKER_UNROLL
    for (uint32_t k = 0; k < kCount; ++k) {
      const uint32_t place = place_of(thread, k);
      if (place < size) portion[place] = static_cast<uint8_t>(cells_[k]);
    }
  }

 private:
  /// A link is this plus a place.
  static constexpr uint32_t kLink = 256;

  STOKER_SHARED bool has_links() const {
    uint32_t all = 0;
    STOKER_UNROLL
    for (const uint32_t cell : cells_) all |= cell;
    return all >= kLink;
  }

  uint32_t cells_[kCount];
};

/// A byte equals the one at place `link` of the portion if that is earlier, and else `bytes[at]`.
struct ByteSource {
  const uint8_t* bytes;
  uint32_t at;
  uint32_t link;
};

}  // namespace stoker::pages
