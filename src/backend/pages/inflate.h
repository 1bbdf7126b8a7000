#pragma once

#include <algorithm>

#include "backend/team.h"

// Snappy for a team. Nothing in it waits for the element before, so a page takes tens of
// microseconds whatever it holds.
//
// The input is taken in tiles, and those in slices. A lane finds where a walk from each byte of its
// slice would leave it, so that one hop a slice finds the true elements. Each output byte is then
// a known value or the place of an earlier one, and places are followed by doubling.
namespace stoker::pages {

constexpr uint32_t kLanes = 512;

struct SnappyElement {
  static constexpr uint32_t kLongestHeader = 5;

  STOKER_SHARED explicit SnappyElement(const uint8_t* at) {
    constexpr uint32_t kLongestInline = 60;
    constexpr uint32_t kTooLong = 1 << 24;
    const uint32_t kind = at[0] & 3;
    is_literal = kind == 0;
    length = (at[0] >> 2) + 1;
    header = kind == 3 ? 5 : kind + 1;
    if (is_literal && length > kLongestInline) {
      header += length - kLongestInline;
      length = std::min(number_after(at), uint32_t{kTooLong}) + 1;
    } else if (kind == 1) {
      length = (at[0] >> 2 & 7) + 4;
    }
  }

  STOKER_SHARED uint32_t stored() const { return header + (is_literal ? length : 0); }
  /// Of a copy.
  STOKER_SHARED uint32_t offset(const uint8_t* at) const {
    return header == 2 ? at[0] >> 5 << 8 | at[1] : number_after(at);
  }

  uint32_t header;
  uint32_t length;
  bool is_literal;

 private:
  STOKER_SHARED uint32_t number_after(const uint8_t* at) const {
    const uint32_t all = at[1] | at[2] << 8 | at[3] << 16 | uint32_t{at[4]} << 24;
    return all & UINT32_MAX >> 8 * (kLongestHeader - header);
  }
};

class Inflater {
  /// An odd number of words, so that the lanes' bytes lie in different banks.
  static constexpr uint32_t kSlice = 84;
  static constexpr uint32_t kSlices = 160;
  static constexpr uint32_t kTile = kSlice * kSlices;
  /// The output is made a chunk at a time, of which each lane has this many bytes.
  static constexpr uint32_t kShare = 16;
  static constexpr uint32_t kChunk = kShare * kLanes;
  /// A cell is a byte, or this plus the place in the chunk of an earlier byte that it equals.
  static constexpr uint32_t kLink = 256;
  static constexpr uint16_t kNotEntered = UINT16_MAX;

 public:
  struct Memory {
    alignas(Granule) uint8_t tile[kTile + sizeof(Granule)];
    union {
      uint16_t exits[kTile];
      alignas(Granule) uint16_t cells[2][kChunk];
    };
    /// For each slice: its first element, and the output up to its end.
    uint16_t entries[kSlices];
    uint32_t ends[kSlices];
    uint32_t spare[kSlices];
    uint32_t next_tile;
  };

  /// The elements are bytes [begin, end) of `input`, which is read in aligned granules, to one past
  /// the end.
  STOKER_SHARED Inflater(const uint8_t* input, uint32_t begin, uint32_t end, uint8_t* output,
                         uint32_t size, Memory& memory)
      : input_(input), end_(end), output_(output), size_(size), memory_(memory), next_(begin) {}

  /// Returns whether they make exactly `size` bytes.
  STOKER_SHARED bool run() {
    while (next_ < end_) {
      load_tile();
      find_entries();
      measure_slices();
      next_ = memory_.next_tile;
      const uint32_t length = memory_.ends[kSlices - 1];
      if (next_ > end_ || length > size_ - written_) return false;
      for (uint32_t first = 0; first < length; first += kChunk) {
        if (!write_chunk(first, std::min(length - first, uint32_t{kChunk}))) return false;
      }
      written_ += length;
    }
    return written_ == size_;
  }

 private:
  STOKER_SHARED void load_tile() {
    base_ = next_ / sizeof(Granule) * sizeof(Granule);
    tile_bytes_ = std::min(end_ - base_, uint32_t{kTile});
    team_.share((tile_bytes_ + SnappyElement::kLongestHeader - 1) / sizeof(Granule) + 1,
                [&](uint32_t i) {
                  store(memory_.tile + i * sizeof(Granule),
                        load<Granule>(input_ + base_ + i * sizeof(Granule)));
                });
  }

  STOKER_SHARED uint32_t slice_end(uint32_t slice) const {
    return std::min((slice + 1) * kSlice, tile_bytes_);
  }

  STOKER_SHARED void find_entries() {
    uint16_t* const exits = memory_.exits;
    team_.share(tile_bytes_, [&](uint32_t at) {
      exits[at] = static_cast<uint16_t>(
          std::min(at + SnappyElement(memory_.tile + at).stored(), tile_bytes_));
    });
    team_.share(kSlices, [&](uint32_t slice) {
      memory_.entries[slice] = kNotEntered;
      const uint32_t end = slice_end(slice);
      for (uint32_t at = end; at-- > slice * kSlice;) {
        if (exits[at] < end) exits[at] = exits[exits[at]];
      }
    });
    team_.share(1, [&](uint32_t) {
      for (uint32_t at = next_ - base_; at < tile_bytes_; at = exits[at])
        memory_.entries[at / kSlice] = static_cast<uint16_t>(at);
    });
  }

  STOKER_SHARED void measure_slices() {
    team_.share(kSlices, [&](uint32_t slice) {
      uint32_t at = memory_.entries[slice];
      uint32_t length = 0;
      for (const uint32_t end = slice_end(slice); at < end;) {
        const SnappyElement element(memory_.tile + at);
        length += element.length;
        at += element.stored();
        if (at >= tile_bytes_) memory_.next_tile = base_ + at;
      }
      memory_.ends[slice] = length;
    });
    team_.accumulate(memory_.ends, memory_.spare, kSlices,
                     [](uint32_t one, uint32_t other) { return one + other; });
  }

  /// The element that holds this byte of the tile's output. `byte` becomes its place in that.
  STOKER_SHARED uint32_t find_element(uint32_t& byte) const {
    uint32_t slice = 0;
    for (uint32_t left = kSlices; left > 1; left -= left / 2) {
      if (memory_.ends[slice + left / 2 - 1] <= byte) slice += left / 2;
    }
    if (slice > 0) byte -= memory_.ends[slice - 1];
    for (uint32_t at = memory_.entries[slice];;) {
      const SnappyElement element(memory_.tile + at);
      if (byte < element.length) return at;
      byte -= element.length;
      at += element.stored();
    }
  }

  struct alignas(Granule) Share {
    uint16_t cells[kShare];
  };

  /// Returns false if a copy reaches outside the output.
  STOKER_SHARED bool fill_cells(uint32_t first, uint32_t count, uint32_t lane) const {
    const uint32_t chunk_start = written_ + first;
    uint32_t done = first + lane * kShare;
    uint32_t at = find_element(done);
    uint32_t left = 0;
    uint32_t from = 0;
    bool is_literal = true;
    bool is_sound = true;
    Share share{};
    STOKER_UNROLL
    for (uint32_t i = 0; i < kShare; ++i) {
      if (lane * kShare + i >= count) continue;
      if (left == 0) {
        const SnappyElement element(memory_.tile + at);
        const uint32_t position = chunk_start + lane * kShare + i;
        is_literal = element.is_literal;
        const uint32_t offset = is_literal ? 0 : element.offset(memory_.tile + at);
        is_sound &= is_literal || offset - 1 < position - done;
        from = is_literal ? base_ + at + element.header + done : position - offset;
        left = element.length - done;
        at += element.stored();
        done = 0;
      }
      if (!is_literal && from >= chunk_start) {
        share.cells[i] = static_cast<uint16_t>(kLink + from - chunk_start);
      } else {
        share.cells[i] = (is_literal ? input_ : output_)[from];
      }
      ++from;
      --left;
    }
    store(memory_.cells[0] + lane * kShare, share);
    return is_sound;
  }

  STOKER_SHARED bool write_chunk(uint32_t first, uint32_t count) {
    if (!team_.all([&](uint32_t lane) {
          return lane * kShare >= count || fill_cells(first, count, lane);
        })) {
      return false;
    }
    uint32_t side = 0;
    for (bool is_known = false; !is_known; side ^= 1) {
      is_known = team_.all([&](uint32_t lane) {
        const uint16_t* const from = memory_.cells[side];
        uint32_t all = 0;
        STOKER_UNROLL
        for (uint32_t k = 0; k < kShare / 2; ++k) {
          const uint32_t i = 2 * (k * kLanes + lane);
          if (i >= count) continue;
          const auto pair = load<uint32_t>(from + i);
          uint32_t low = pair & 0xffff;
          uint32_t high = pair >> 16;
          if (low >= kLink) low = from[low - kLink];
          if (high >= kLink) high = from[high - kLink];
          store(memory_.cells[side ^ 1] + i, low | high << 16);
          all |= low | high;
        }
        return all < kLink;
      });
    }
    team_.share(count, [&](uint32_t i) {
      output_[written_ + first + i] = static_cast<uint8_t>(memory_.cells[side][i]);
    });
    return true;
  }

  const Team team_{kLanes};
  const uint8_t* input_;
  uint32_t end_;
  uint8_t* output_;
  uint32_t size_;
  Memory& memory_;
  /// In the input: the first element of the next tile, and the first byte of this one.
  uint32_t next_;
  uint32_t base_ = 0;
  uint32_t tile_bytes_ = 0;
  /// Before this tile.
  uint32_t written_ = 0;
};

}  // namespace stoker::pages
