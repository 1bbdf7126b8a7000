#pragma once

#include <memory>
#include <vector>

#include "formats/parquet/runs.h"

namespace stoker::parquet {

/// Where the piece being described keeps what is not in the page itself.
struct PieceScratch {
  RunTable value_runs;
  RunTable level_runs;
  std::array<uint8_t, kPieceBytes + HostBuffer::kPadding> planes;
};

/// Cuts one page after another into pieces.
class PageReader {
 public:
  explicit PageReader(const ReadContext& context)
      : context_(context), content_(context), levels_(context) {}

  /// Takes a dictionary page too, as plain values with no nulls.
  void open(const PageHeader& page, const Leaf& leaf);

  uint64_t rows_left() const { return rows_left_; }

  /// Describes the next rows: at least one, and at most `rows`.
  Piece take(uint64_t rows, PieceScratch& scratch) { return advance(rows, scratch, true); }
  void skip(uint64_t rows, PieceScratch& scratch);

 private:
  Piece advance(uint64_t rows, PieceScratch& scratch, bool wanted);
  void open_levels(const PageHeader& page);
  void open_values();
  void open_planes();
  Encoded take_values(Piece& piece, PieceScratch& scratch, bool wanted);

  const ReadContext& context_;
  const Leaf* leaf_ = nullptr;
  PageBytes content_;
  PageBytes levels_;
  /// For BYTE_STREAM_SPLIT: every plane but the last, which is the rest of `content_`.
  std::vector<std::unique_ptr<PageBytes>> planes_;
  HybridRuns level_runs_;
  HybridRuns value_runs_;
  DeltaRuns delta_runs_;
  Encoding encoding_ = Encoding::kPlain;
  /// Settled at the first value, since a page of nulls may lack even its encoding's header.
  std::optional<Coding> coding_;
  uint8_t defined_level_ = 0;
  uint64_t rows_left_ = 0;
};

}  // namespace stoker::parquet
