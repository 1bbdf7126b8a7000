#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/mutex.h"
#include "formats/parquet/footer.h"
#include "formats/seek_index.h"

namespace stoker::parquet {

/// Where a page's header is, and the rows begun and entries that its row group has before it.
struct PageMark {
  uint64_t row = 0;
  uint64_t entries = 0;
  uint64_t offset = 0;
  /// The page's own entries, by which a reader checks the mark.
  uint32_t page_entries = 0;
  /// A hint that no page from here on refers to a dictionary.
  bool is_past_dictionary = false;
};

/// A page of lists, as an offset index gives it. That says nothing of entries.
struct ListPage {
  Range rows;
  Range bytes;
  /// Where the chunk's last page ends.
  uint64_t last_end = 0;
  bool is_past_dictionary = false;
};

struct PageTable;

/// A sparse record of the pages found so far, so that a seek need not walk a chunk's headers from
/// its start each time. Thread-safe.
class PageIndex final : public SeekIndex {
 public:
  /// Keeps the mark if it is far from the one before. Walking a remote chunk means downloading it,
  /// so there marks lie closer.
  void note(const Chunk& chunk, PageMark mark, bool is_remote);
  void keep(const Chunk& chunk, PageMark mark);

  /// The last mark known at or before `row`; all zeros if there is none.
  PageMark before(const Chunk& chunk, uint64_t row) const;
  std::optional<PageMark> after(const Chunk& chunk, uint64_t row) const;

  /// Takes the tables of a row group's chunks of lists, unless it has them.
  void keep_lists(const std::vector<Chunk>& chunks, const std::vector<Leaf>& leaves,
                  const std::vector<PageTable>& tables);
  /// Whether it was given the chunk's table, even one that was of no use.
  bool has_lists(const Chunk& chunk) const;
  std::optional<ListPage> list_page(const Chunk& chunk, uint64_t row) const;
  void distrust_lists(const Chunk& chunk);

 private:
  struct ListStart {
    uint64_t row;
    uint64_t offset;
  };
  struct Lists {
    /// With one more for the end.
    std::vector<ListStart> starts;
    uint64_t dictionary_pages = 0;
  };

  void insert(const Chunk& chunk, PageMark mark, uint64_t PageMark::* measure, uint64_t spacing)
      STOKER_REQUIRES(mutex_);

  mutable Mutex mutex_;
  std::unordered_map<const Chunk*, std::vector<PageMark>> marks_ STOKER_GUARDED_BY(mutex_);
  size_t count_ STOKER_GUARDED_BY(mutex_) = 0;
  std::unordered_map<const Chunk*, Lists> lists_ STOKER_GUARDED_BY(mutex_);
  size_t list_pages_ STOKER_GUARDED_BY(mutex_) = 0;
};

}  // namespace stoker::parquet
