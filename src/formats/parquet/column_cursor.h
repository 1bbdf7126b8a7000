#pragma once

#include <memory>
#include <optional>

#include "base/picks.h"
#include "formats/parquet/block_relay.h"
#include "formats/parquet/page_index.h"
#include "formats/parquet/page_reader.h"
#include "formats/parquet/page_relay.h"
#include "formats/parquet/read_capacity.h"
#include "stoker/dataset.h"

namespace stoker::parquet {

/// Adds the means to fetch pages, and to read a dictionary.
class PageWorkspace final : public Workspace {
 public:
  PageWorkspace(uint64_t limit, Meters& totals, StageClock& clock, const CancelFlag& stop);

 private:
  friend class ColumnCursor;

  PageFetcher fetcher_;
  ReadContext context_;
  PageReader dictionary_reader_;
};

/// Where a row group's offset indexes are, and what they describe.
struct OffsetIndexes {
  Range bytes{};
  const std::vector<Chunk>* chunks = nullptr;
  const std::vector<Leaf>* leaves = nullptr;
};

/// A chunk, and what is needed to read it.
struct ChunkSource {
  const File* file = nullptr;
  const Leaf* leaf = nullptr;
  const Chunk* chunk = nullptr;
  Range rows;  // Of the row group, in the dataset.
  Lookahead::Reach reach = Lookahead::Reach::kNone;
  OffsetIndexes indexes{};
};

/// Reads one column as levels and values. Going on from the last row read is free; any other row is
/// a seek.
class ColumnCursor final : StreamedDictionary {
 public:
  ColumnCursor(ColumnUse use, const ReadCapacity& read_capacity, PageIndex& index, Ledger& ledger);

  /// Gives `sink` the dataset's chosen rows, which lie in `source`, after any dictionary they need.
  /// Those between them may come too, in page slices that have `picks`. Throws `DataError`, or
  /// `ReadCapacityRequest`. The cursor is of no use after either.
  void read(const ChunkSource& source, const Picks& picks, PageWorkspace& workspace,
            LevelsSink& sink);
  /// Makes it as it was when new.
  void release();

 private:
  void enter(const ChunkSource& source, uint64_t row, LevelsSink& sink);
  void find_dictionary();
  void rewind();
  PageHeader read_next_header();
  void jump_towards(uint64_t row);
  bool is_past_last_page() const;

  // For lists, whose pages' headers count entries.
  void jump_by_offset_index(uint64_t row);
  void read_offset_indexes();
  /// Whether the page probably ends within twice so many rows, going by the chunk's mean.
  bool is_worth_counting(const PageHeader& page, uint64_t rows) const;
  /// The rows that begin in the next page; nothing if it probably holds `first_wanted` anyway.
  std::optional<uint64_t> rows_in(const PageHeader& page, uint64_t first_wanted);
  /// Whether it is worth finding out that the last row given ends with its page, and it does.
  bool can_stop_between_pages();

  /// Gives the chosen rows, from the first of which it starts.
  void give_picks(LevelsSink& sink);
  /// The group's row at which to stop giving, and to skip to the next chosen one.
  uint64_t end_of_nearby_picks();
  /// Moves on to where `row` begins. The entries on the way go to `sink`, if there is one.
  void advance(uint64_t row, LevelsSink* sink);
  /// Returns false at the end of the chunk. Pages known to end by `first_wanted` are passed over.
  bool open_next_page(uint64_t first_wanted);
  bool give(uint64_t& rows, LevelsSink& sink);
  /// Passes over or gives up to `rows` of a whole page, or else opens it to be read.
  void relay(uint64_t rows, LevelsSink* sink);
  void close_page();
  void load_dictionary(LevelsSink& sink);
  void read_dictionary(const PageHeader& page, LevelsSink& sink);
  StringReader& seek(uint32_t entry) override;

  ColumnUse use_;
  uint64_t dictionary_limit_;
  bool keeps_all_;
  uint64_t largest_reread_;
  PageIndex& index_;
  MemoryLimit memory_limit_;
  ReadContext context_;
  PageReader page_;
  /// It has the page in place of `page_`, if the sink takes whole ones.
  PageRelay relay_;
  bool may_relay_ = false;
  BlockRelay blocks_{context_};
  PageWorkspace* workspace_ = nullptr;

  ChunkSource source_;
  Picks picks_;  // Valid only during `read`.
  std::optional<PageHeader> dictionary_page_;
  std::optional<uint32_t> dictionary_size_;  // Once the sink has it, or it is streamed.
  std::unique_ptr<PageReader> streamed_;
  bool is_streaming_ = false;
  uint64_t skips_left_ = 0;  // Of the streamed dictionary's entries.
  uint64_t row_ = 0;         // The rows of the group that have begun.
  uint64_t entries_before_next_page_ = 0;
  /// Where the pages end, if an offset index has led past some, so that their entries are unknown.
  std::optional<uint64_t> last_end_;
  uint64_t next_page_offset_ = 0;
  /// Whether the chunk's headers are right about their rows, once one has been checked.
  std::optional<bool> trusts_headers_;
  uint32_t expected_entries_ = 0;  // Of that page, if a mark led to it.
  HeaderGuess header_guess_;
  Lookahead lookahead_;
  uint64_t page_offset_ = 0;  // For messages.
};

[[noreturn]] void throw_page_error(const File& file, const Leaf& leaf, uint64_t offset,
                                   const Malformed& error);

}  // namespace stoker::parquet
