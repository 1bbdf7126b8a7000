#pragma once

#include "features/id_table.h"
#include "formats/packed.h"
#include "kernels/pages/chain.h"

// Parquet's plain strings on a GPU. Each follows its length, which has four bytes.
namespace stoker::pages {

/// A string as an element of a `Chain`. One that is cut off ends that.
struct ParseString {
  struct Element {
    uint32_t stored;
    uint32_t length;
  };

  STOKER_SHARED Element operator()(const uint8_t* bytes, uint32_t at) const {
    const uint32_t letters = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | uint32_t{bytes[3]} << 24;
    const uint32_t left = end - at;
    return left >= 4 && letters <= left - 4 ? Element{4 + letters, 1} : Element{left, 0};
  }

  uint32_t end;
};

/// Writes the ids, each of `size` bytes, of the first `count` strings in bytes [begin, end).
/// Returns false if there are fewer.
STOKER_SHARED bool write_string_ids(const uint8_t* bytes, uint32_t begin, uint32_t end,
                                    uint32_t count, const IdTable& table, uint8_t* ids,
                                    uint32_t size, ChainMemory& memory) {
  if (count > (end - begin) / 4) return false;
  if (count == 0) return true;
  const Team team(kThreads);
  const auto letters_at = [&](uint32_t at) {
    return static_cast<uint32_t>(read_bits(bytes, 8 * at, 32));
  };

  // Hashes and UUIDs all have one length, so their places need only be confirmed.
  const uint32_t letters = letters_at(begin);
  const bool are_even = letters <= (end - begin) / count - 4 && team.all([&](uint32_t thread) {
    uint32_t differences = 0;
    for (uint32_t i = thread; i < count; i += kThreads)
      differences |= letters_at(begin + i * (4 + letters)) ^ letters;
    return differences == 0;
  });
  // Otherwise each string's place waits where its id will go.
  uint32_t found = are_even ? count : 0;
  for (Chain chain(bytes, begin, end, ParseString{end}, memory); found < count && chain.take_tile();
       found += chain.length()) {
    team.each([&](uint32_t thread) {
      chain.for_each(thread, [&](auto string, const uint8_t*, uint32_t at, uint32_t before) {
        if (string.length > 0 && found + before < count)
          store(ids + size_t{found + before} * size, at);
      });
    });
  }
  if (found < count) return false;

  team.share(count, [&](uint32_t i) {
    uint8_t* const id = ids + size_t{i} * size;
    const uint32_t at = are_even ? begin + i * (4 + letters) : load<uint32_t>(id);
    store_sized(id, size, table.of_string({bytes + at + 4, letters_at(at)}));
  });
  return true;
}

}  // namespace stoker::pages
