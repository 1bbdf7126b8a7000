#pragma once

#include "formats/parquet/page_claim.h"
#include "formats/parquet/page_index.h"

namespace stoker::parquet {

/// All the data pages of a chunk. It has none if they are not known.
struct PageTable {
  struct Page {
    uint32_t rows = 0;
    uint32_t bytes = 0;  // With its header.
  };

  uint64_t begin = 0;
  std::vector<Page> pages;
  /// The pages after so many refer to no dictionary.
  uint64_t dictionary_pages = 0;

  /// The page that holds `row`, and where it ends. The chunk must hold no lists.
  std::pair<PageMark, uint64_t> find(uint64_t row) const;
  /// The pages before that of `row` that do not have the table's most common number of rows. An
  /// index that misnumbers a run of pages is right about their sizes, but not about one of these.
  std::vector<PageClaim> unusual_pages(uint64_t row) const;
};

/// One for each chunk, from the bytes of `RowGroup::offset_indexes`. An index only saves reading,
/// so one that does not fit its chunk and the group's `rows` is passed over.
std::vector<PageTable> read_offset_indexes(Bytes bytes, const std::vector<Chunk>& chunks,
                                           uint64_t rows);

/// From the pages' own headers, which do not serve for lists. Damage among them is left for a
/// reader to report.
PageTable walk_pages(const File& file, const Chunk& chunk, const Leaf& leaf);

}  // namespace stoker::parquet
