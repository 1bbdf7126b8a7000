#pragma once

#include "formats/parquet/page_bytes.h"
#include "formats/whole_page.h"

namespace stoker::parquet {

/// Whether its plain values are of 4 or 8 bytes, and numbers.
bool has_plain_words(const Leaf& leaf);

/// The page as a `PageSink` would get it, if it is of a kind and size that one takes.
std::optional<WholePage> as_whole_page(const PageHeader& page, const Leaf& leaf,
                                       bool is_ordinary = true);

/// Passes a cursor's pages on unread. They go from the file straight to where the sink wants them.
class PageRelay {
 public:
  /// Returns false for a page that is not `as_whole_page`.
  bool open(const PageHeader& page, const Leaf& leaf);
  void close() { passed_ = page_.rows; }

  const PageHeader& header() const { return header_; }
  uint64_t rows_passed() const { return passed_; }
  uint64_t rows_left() const { return page_.rows - passed_; }

  void skip(uint64_t rows) { passed_ += static_cast<uint32_t>(rows); }
  /// Gives the sink the rows of `data`. Returns false if it cannot take the page, which it then has
  /// none of. What follows the page in `chunk` is left in `next`.
  bool give(const LevelsAndValues& data, const ReadContext& context, const Chunk& chunk,
            HeaderGuess& next, LevelsSink& sink);
  /// The same for a dictionary. The page that is open stays so.
  bool give_dictionary(const PageHeader& page, const Leaf& leaf, uint64_t first_row,
                       const ReadContext& context, const Chunk& chunk, LevelsSink& sink);

 private:
  /// For a page that the sink lacks, of which so many rows are wanted. Nothing if it cannot go.
  std::optional<PageRows::Origin> choose_origin(uint32_t rows, const PageSink& pages) const;
  bool read(uint8_t* out, const ReadContext& context, const Chunk& chunk, HeaderGuess& next);
  /// Returns false if the stream is not ordinary.
  bool pass_preamble(const uint8_t* stored);

  PageHeader header_;
  /// As its header describes it, and as the sink was given it.
  WholePage unread_;
  WholePage page_;
  uint32_t passed_ = 0;
  bool is_with_sink_ = false;
  /// Until a page has what only the host reads: Zstandard's checksum, or an unusual gzip header.
  bool is_ordinary_ = true;
};

}  // namespace stoker::parquet
