#pragma once

#include "formats/page_kinds.h"
#include "formats/parquet/page_header.h"
#include "formats/read_capacity.h"
#include "formats/whole_page.h"

namespace stoker::parquet {

/// Whether a dictionary is of large strings, which can be read from the file as they are wanted.
bool can_stream(const PageHeader& page, const Leaf& leaf, ColumnUse use);

/// The bytes that keeping a dictionary takes.
uint64_t dictionary_bytes(const PageHeader& page, const Leaf& leaf, ColumnUse use);

/// What the footer alone shows.
ReadCapacity capacity_from_footer(const Leaf& leaf, const Chunk& chunk);

struct ChunkSample {
  ReadCapacity read_capacity;
  /// The mean, as stored.
  uint64_t dictionary_entry_bytes = 0;
  /// About the largest, if the first can be given to a back end whole.
  std::optional<WholePage> whole_page{};
  PageKinds pages{};
};

/// What the headers of a chunk's first `pages` pages show. If it `extrapolates`, it stops once the
/// rest are evidently no larger.
ChunkSample sample_pages(const File& file, const Leaf& leaf, const Chunk& chunk, ColumnUse use,
                         uint32_t pages, bool extrapolates);

}  // namespace stoker::parquet
