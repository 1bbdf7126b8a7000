#pragma once

#include <algorithm>
#include <cstdint>

#include "base/portable.h"
#include "base/shortfall.h"
#include "formats/parquet/page_header.h"
#include "formats/whole_page.h"

namespace stoker::parquet {

/// The memory that reading one column takes.
struct Footprint {
  /// For each cursor: the decoded dictionary, where the rows are, and page buffers on the host.
  uint64_t dictionary = 0;
  uint64_t pages = 0;
  /// For each thread: its input buffer, and the means to decompress a dictionary.
  uint64_t thread = 0;
  /// No dictionary is streamed, since the rows proved to take their entries out of order.
  bool keeps_all = false;

  void cover(const Footprint& other) {
    dictionary = std::max(dictionary, other.dictionary);
    pages = std::max(pages, other.pages);
    thread = std::max(thread, other.thread);
    keeps_all |= other.keeps_all;
  }

  /// The margin keeps slowly growing pages from costing a restart each.
  Footprint with_margin() const {
    return {dictionary / 8 * 9 + 8, pages / 8 * 9 + 8, thread / 8 * 9 + 8, keeps_all};
  }

  /// Where dictionaries lie side by side, the room that each takes.
  uint64_t dictionary_slot() const { return round_up(dictionary + 1, 256); }
};

/// A chunk turned out to need more than its column's footprint.
struct ChunkShortfall : Shortfall {
  explicit ChunkShortfall(const Footprint& needed) : wanted(needed) {}
  Footprint wanted;
  size_t column = 0;
};

/// What a column's dictionary is kept as.
struct ColumnUse {
  uint32_t value_bytes = 8;
  /// As its strings, rather than as a number for each.
  bool keeps_strings = false;
};

/// Whether a dictionary is of large strings, which can be read from the file as they are wanted.
bool can_stream(const PageHeader& page, const Leaf& leaf, ColumnUse use);

/// The room that keeping a dictionary takes.
uint64_t dictionary_bytes(const PageHeader& page, const Leaf& leaf, ColumnUse use);

/// What the footer alone shows.
Footprint footprint_from_footer(const Leaf& leaf, const Chunk& chunk);

struct ChunkSample {
  Footprint footprint;
  /// The mean, as stored.
  uint64_t dictionary_entry_bytes = 0;
  /// About the largest, if the first can be given to a back end whole.
  std::optional<WholePage> whole_page{};
};

/// What the headers of a chunk's first `pages` pages show. If it `extrapolates`, it stops once the
/// rest are evidently no larger.
ChunkSample sample_pages(const File& file, const Leaf& leaf, const Chunk& chunk, ColumnUse use,
                         uint32_t pages, bool extrapolates);

}  // namespace stoker::parquet
