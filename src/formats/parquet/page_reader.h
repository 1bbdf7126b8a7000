#pragma once

#include <memory>
#include <vector>

#include "formats/parquet/repetitions.h"
#include "formats/parquet/string_decoder.h"

namespace stoker::parquet {

/// Cuts one page after another into slices.
class PageReader {
 public:
  explicit PageReader(const ReadContext& context)
      : context_(context), content_(context), levels_(context) {}

  /// Takes a dictionary page too, as plain values with no nulls. Unless a page will be
  /// `read_whole` before any of it is used, its checksum is verified now.
  void open(const PageHeader& page, const Leaf& leaf, bool read_whole = false);
  /// Counts among the first `entries` of a page of lists, from its repetition levels alone. No page
  /// may be open.
  RowCount count_rows(const PageHeader& page, const Leaf& leaf, uint64_t entries,
                      SliceScratch& scratch);
  void close() { entries_left_ = 0; }

  uint64_t entries_left() const { return entries_left_; }
  bool uses_dictionary() const { return is_dictionary(encoding_); }

  /// Both move over entries that begin at most `rows` rows, and take those off `rows`. If that is
  /// 0, there may still be the rest of a row of lists.
  LevelsAndValues take(uint64_t& rows, SliceScratch& scratch);
  /// Returns whether there were any.
  bool skip(uint64_t& rows, SliceScratch& scratch);

 private:
  uint32_t most_entries() const;
  Repetitions::Cut cut(uint64_t& rows, uint32_t most, SliceScratch& scratch);
  PageSlice advance(uint32_t entries, SliceScratch& scratch, bool wanted);
  void open_levels(const PageHeader& page, const Stream& apart, Encoding encoding, PageBytes& out);
  void open_values();
  bool open_strings();
  void open_planes(uint32_t size);
  Encoded take_values(PageSlice& slice, SliceScratch& scratch, bool wanted);
  void take_stored_as_strings(uint32_t count, uint8_t* out);

  const ReadContext& context_;
  const Leaf* leaf_ = nullptr;
  PageBytes content_;
  PageBytes levels_;
  /// For BYTE_STREAM_SPLIT: every plane but the last, which is the rest of `content_`.
  std::vector<std::unique_ptr<PageBytes>> planes_;
  // Made when first needed, as most columns have neither.
  std::unique_ptr<Repetitions> repetitions_;
  std::unique_ptr<StringDecoder> strings_;
  HybridRuns level_runs_;
  HybridRuns value_runs_;
  DeltaRuns delta_runs_;
  Encoding encoding_ = Encoding::kPlain;
  /// Settled at the first value, since a page of nulls may lack even its encoding's header.
  std::optional<Coding> coding_;
  bool has_strings_ = false;
  bool has_lists_ = false;
  uint8_t defined_level_ = 0;
  uint64_t entries_left_ = 0;
  /// Entries that were skipped. Their values are passed over only if later ones are wanted.
  uint64_t skipped_ = 0;
};

}  // namespace stoker::parquet
