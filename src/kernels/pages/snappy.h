#pragma once

#include "kernels/pages/tile_writer.h"

// Snappy for a team.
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

  STOKER_SHARED uint32_t source(const uint8_t* bytes, uint32_t at) const {
    if (is_literal) return at + header;
    if (header > 3) return number_after(bytes);
    return (header == 2 ? bytes[0] >> 5 : bytes[2]) << 8 | bytes[1];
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

struct ParseSnappy {
  STOKER_SHARED SnappyElement operator()(const uint8_t* bytes, uint32_t /*at*/) const {
    return SnappyElement(bytes);
  }
};

using SnappyMemory = TileWriter<1>::Memory;

/// An element, by where it begins in the input and in the output.
struct ElementPlace {
  uint32_t at;
  int32_t written;
};

/// Writes `size` bytes of output from the elements between `place` and byte `end` of `input`, which
/// is read as a `Chain` does. They may begin before the output and go on after it. Returns false if
/// they are damaged, or copy from before it. `place` is left after the last tile.
STOKER_SHARED bool write_snappy(const uint8_t* input, ElementPlace& place, uint32_t end,
                                uint8_t* output, uint32_t size, SnappyMemory& memory) {
  const TileWriter<1> writer(input, output, memory);
  Chain chain(input, place.at, end, ParseSnappy{}, memory.chain);
  while (place.written < static_cast<int32_t>(size)) {
    if (!chain.take_tile() || chain.next() > end) return false;
    const int32_t start = place.written;
    const uint32_t first = std::max(-start, 0);
    const uint32_t last = std::min(chain.length(), size - start);
    // The last literal may go on beyond the tile.
    const uint32_t beyond = chain.next() - std::min(chain.next(), chain.end_at_hand());
    const uint32_t at_hand = chain.length() - beyond;
    if (!writer.write(chain, start, first, std::min(last, at_hand))) return false;
    if (const uint32_t from = std::max(first, at_hand); from < last) {
      copy_bytes(Team(kThreads), input, chain.end_at_hand() + (from - at_hand), last - from,
                 output + (start + from));
    }
    place = {chain.next(), start + static_cast<int32_t>(chain.length())};
  }
  return true;
}

/// Returns whether bytes [begin, end) of `input` make exactly `size` bytes.
STOKER_SHARED bool inflate_snappy(const uint8_t* input, uint32_t begin, uint32_t end,
                                  uint8_t* output, uint32_t size, SnappyMemory& memory) {
  ElementPlace place{begin, 0};
  return write_snappy(input, place, end, output, size, memory) && place.at == end &&
         place.written == static_cast<int32_t>(size);
}

}  // namespace stoker::pages
