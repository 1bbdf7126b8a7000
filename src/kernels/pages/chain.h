#pragma once

#include <algorithm>

#include "kernels/team.h"

namespace stoker::pages {

constexpr uint32_t kThreads = 1024;

/// Places in the stream are counted in bytes, or in bits if there are 8 to a byte.
template <uint32_t kPerByte>
struct BasicChainMemory {
  static constexpr uint32_t kTile = 12 * 1024;
  static constexpr uint32_t kSlice = kTile / kThreads;
  static constexpr uint32_t kGroups = 32;
  static constexpr uint32_t kGroup = kTile / kGroups;
  /// A group's exit is known for so many of its first bytes. Only long elements end past those.
  static constexpr uint32_t kStarts = kThreads / kGroups;
  /// This much of an element's bytes are in the tile, wherever it begins.
  static constexpr uint32_t kAtHand = 64;
  static constexpr uint32_t kSpareBytes = 28 * 1024;

  alignas(Granule) uint8_t tile[kTile / kPerByte + kAtHand];
  /// For each slice: where in it the first element begins, and the length up to its end.
  uint8_t entries[kThreads];
  uint32_t ends[kThreads];
  uint32_t next_tile;
  union {
    struct {
      uint16_t exits[kTile];
      uint16_t group_exits[kThreads];
      uint16_t group_entries[kGroups];
    } hops;
    uint32_t sums[kThreads];
    /// The caller's, until the next tile.
    uint32_t spare[kSpareBytes / 4];
  };
};
using ChainMemory = BasicChainMemory<1>;

/// Finds the elements of a stream in which each says where the next begins, as Snappy's and
/// Parquet's runs do. A lone thread would take hundreds of microseconds over a page.
///
/// The stream is taken in tiles, and those in a slice for each thread. The thread finds where a
/// walk from each byte of its slice would leave it. Those exits give the same for groups of slices,
/// so that few hops find the true elements.
///
/// `parse(bytes, at)` gives the element that would begin at byte `at` of the stream, with the bytes
/// that are `stored` for it and the `length` of what it holds.
///
/// In a stream of bits, all that is said of bytes holds for those, and `bytes` is the word that has
/// bit `at`.
template <class Parse, uint32_t kPerByte = 1>
class Chain {
  using Memory = BasicChainMemory<kPerByte>;

 public:
  /// The stream is bytes [begin, end) of `input`, which is read in aligned granules, to one past
  /// the end.
  STOKER_SHARED Chain(const uint8_t* input, uint32_t begin, uint32_t end, Parse parse,
                      Memory& memory)
      : input_(input), end_(end), parse_(parse), memory_(memory), next_(begin) {}

  /// Returns false if there is none.
  STOKER_SHARED bool take_tile() {
    if (next_ >= end_) return false;
    load_tile();
    find_exits();
    find_entries();
    measure_slices();
    next_ = memory_.next_tile;
    length_ = memory_.ends[kThreads - 1];
    return true;
  }

  /// Of the tile's elements.
  STOKER_SHARED uint32_t length() const { return length_; }
  /// In the input: where those end, and where the bytes that `for_each` gives do.
  STOKER_SHARED uint32_t next() const { return next_; }
  STOKER_SHARED uint32_t end_at_hand() const { return base_ + sizeof memory_.tile; }

  /// Of the elements that begin before a slice, which may be one past the last.
  STOKER_SHARED uint32_t length_before(uint32_t slice) const {
    return slice > 0 ? memory_.ends[slice - 1] : 0;
  }

  /// Calls `visit(element, bytes, at, before)` for each element that begins in the thread's slice.
  /// `before` is the length of those before it in the tile.
  template <class Visit>
  STOKER_SHARED void for_each(uint32_t thread, Visit visit) const {
    uint32_t before = length_before(thread);
    for (uint32_t at = entry(thread); at < slice_end(thread);) {
      const auto element = element_at(at);
      visit(element, bytes_at(at), base_ + at, before);
      before += element.length;
      at += element.stored;
    }
  }

 private:
  STOKER_SHARED const uint8_t* bytes_at(uint32_t at) const {
    return memory_.tile + (kPerByte == 1 ? at : at / 32 * 4);
  }
  STOKER_SHARED auto element_at(uint32_t at) const { return parse_(bytes_at(at), base_ + at); }
  STOKER_SHARED uint32_t entry(uint32_t slice) const {
    return slice * Memory::kSlice + memory_.entries[slice];
  }
  STOKER_SHARED uint32_t slice_end(uint32_t slice) const {
    return std::min((slice + 1) * Memory::kSlice, tile_bytes_);
  }
  STOKER_SHARED uint32_t group_end(uint32_t group) const {
    return std::min((group + 1) * Memory::kGroup, tile_bytes_);
  }

  /// Each thread walks a group from one of its first bytes.
  STOKER_SHARED static uint32_t first_of(uint32_t thread) {
    return thread / Memory::kStarts * Memory::kGroup + thread % Memory::kStarts;
  }
  /// The thread that walks from this byte; if none does, the byte plus `kThreads`.
  STOKER_SHARED uint16_t start_at(uint32_t at) const {
    const uint32_t in_group = at % Memory::kGroup;
    const bool has_thread = at < tile_bytes_ && in_group < Memory::kStarts;
    return static_cast<uint16_t>(has_thread ? at / Memory::kGroup * Memory::kStarts + in_group
                                            : kThreads + at);
  }

  STOKER_SHARED void load_tile() {
    constexpr uint32_t kSize = sizeof(Granule);
    base_ = next_ - next_ % (kSize * kPerByte);
    tile_bytes_ = std::min(end_ - base_, uint32_t{Memory::kTile});
    const uint32_t bytes =
        std::min<uint32_t>((end_ - base_) / kPerByte + kSize, sizeof memory_.tile);
    team_.share((bytes - 1) / kSize + 1, [&](uint32_t i) {
      store(memory_.tile + i * kSize, load<Granule>(input_ + base_ / kPerByte + i * kSize));
    });
  }

  STOKER_SHARED void find_exits() {
    auto& hops = memory_.hops;
    team_.each([&](uint32_t slice) {
      memory_.entries[slice] = Memory::kSlice;
      const uint32_t end = slice_end(slice);
      for (uint32_t at = end; at-- > slice * Memory::kSlice;) {
        const uint32_t next = std::min(at + element_at(at).stored, tile_bytes_);
        hops.exits[at] = next < end ? hops.exits[next] : static_cast<uint16_t>(next);
      }
    });
    team_.each([&](uint32_t thread) {
      const uint32_t group = thread / Memory::kStarts;
      uint32_t at = first_of(thread);
      if (thread % Memory::kStarts == 0) hops.group_entries[group] = Memory::kTile;
      for (const uint32_t end = group_end(group); at < end;) at = hops.exits[at];
      hops.group_exits[thread] = start_at(at);
    });
  }

  STOKER_SHARED void find_entries() {
    auto& hops = memory_.hops;
    team_.share(1, [&](uint32_t) {
      for (uint32_t start = start_at(next_ - base_);;) {
        for (; start < kThreads; start = hops.group_exits[start]) {
          hops.group_entries[start / Memory::kStarts] = static_cast<uint16_t>(first_of(start));
        }
        uint32_t at = start - kThreads;
        if (at >= tile_bytes_) return;
        const uint32_t group = at / Memory::kGroup;
        hops.group_entries[group] = static_cast<uint16_t>(at);
        for (const uint32_t end = group_end(group); at < end;) at = hops.exits[at];
        start = start_at(at);
      }
    });
    team_.share(Memory::kGroups, [&](uint32_t group) {
      const uint32_t end = group_end(group);
      for (uint32_t at = hops.group_entries[group]; at < end; at = hops.exits[at])
        memory_.entries[at / Memory::kSlice] = static_cast<uint8_t>(at % Memory::kSlice);
    });
  }

  STOKER_SHARED void measure_slices() {
    team_.each([&](uint32_t slice) {
      uint32_t length = 0;
      for (uint32_t at = entry(slice); at < slice_end(slice);) {
        const auto element = element_at(at);
        length += element.length;
        at += element.stored;
        if (at >= tile_bytes_) memory_.next_tile = base_ + at;
      }
      memory_.ends[slice] = length;
    });
    team_.sum_up(memory_.ends, memory_.sums);
  }

  const Team team_{kThreads};
  const uint8_t* input_;
  uint32_t end_;
  Parse parse_;
  Memory& memory_;
  /// In the input: the first element of the next tile, and the first byte of this one.
  uint32_t next_;
  uint32_t base_ = 0;
  uint32_t tile_bytes_ = 0;
  uint32_t length_ = 0;
};

}  // namespace stoker::pages
