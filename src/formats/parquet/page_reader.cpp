#include "formats/parquet/page_reader.h"

#include <bit>

#include "base/text.h"

namespace stoker::parquet {
namespace {

uint32_t take_length(PageBytes& bytes) {
  const auto length = load<uint32_t>(bytes.peek(4));
  bytes.skip(4);
  return length;
}

}  // namespace

void PageReader::open(const PageHeader& page, const Leaf& leaf) {
  const bool is_dictionary_page = page.kind == PageKind::kDictionary;
  leaf_ = &leaf;
  rows_left_ = page.values;
  encoding_ = page.encoding;
  if (is_dictionary_page && encoding_ == Encoding::kPlainDictionary) encoding_ = Encoding::kPlain;
  if (is_dictionary_page && encoding_ != Encoding::kPlain) {
    throw Malformed("the dictionary is not plainly encoded");
  }
  coding_.reset();
  planes_.clear();
  defined_level_ = is_dictionary_page ? 0 : leaf.defined_level;

  context_.fetcher->verify_crc(*context_.file, page);
  content_.open(page.content);
  // A dictionary is read to its end, and so verified, before any row that uses it.
  if (!is_dictionary_page && !page.crc) content_.verify_ahead();
  if (defined_level_ > 0) open_levels(page);
}

void PageReader::open_levels(const PageHeader& page) {
  if (page.kind == PageKind::kDataV2) {
    levels_.open(page.levels);
  } else if (page.level_encoding == Encoding::kRle) {
    levels_.open_section(content_, take_length(content_));
  } else {
    // The specification and the common readers disagree on BIT_PACKED's bit order.
    throw Malformed("definition levels are supported only in the RLE encoding");
  }
  level_runs_.reset(static_cast<uint32_t>(std::bit_width(defined_level_)));
}

void PageReader::open_values() {
  const Physical physical = leaf_->physical;
  const bool is_boolean = physical == Physical::kBoolean;
  if (is_dictionary(encoding_)) {
    coding_ = Coding::kDictionary;
    value_runs_.reset(*content_.peek(1));
    content_.skip(1);
  } else if (encoding_ == Encoding::kPlain) {
    coding_ = is_boolean ? Coding::kPacked : Coding::kPlain;
    value_runs_.reset_to_bare_bits();
  } else if (encoding_ == Encoding::kRle && is_boolean) {
    coding_ = Coding::kPacked;
    if (take_length(content_) > content_.remaining()) throw Truncated();
    value_runs_.reset(1);
  } else if (encoding_ == Encoding::kDeltaBinaryPacked &&
             (physical == Physical::kInt32 || physical == Physical::kInt64)) {
    coding_ = Coding::kDelta;
    delta_runs_.reset(content_);
  } else if (encoding_ == Encoding::kByteStreamSplit && !is_boolean) {
    coding_ = Coding::kSplit;
    open_planes();
  } else {
    throw Malformed(concat("encoding ", static_cast<int>(encoding_), " is not supported for ",
                           leaf_->type, " values"));
  }
}

void PageReader::open_planes() {
  const uint32_t size = leaf_->format.file_size;
  if (content_.remaining() % size != 0) throw Malformed("the byte streams differ in length");
  const uint64_t length = content_.remaining() / size;
  for (uint32_t i = 1; i < size; ++i) {
    planes_.push_back(std::make_unique<PageBytes>(context_));
    planes_.back()->open_section(content_, length);
  }
}

Encoded PageReader::take_values(Piece& piece, PieceScratch& scratch, bool wanted) {
  const uint32_t count = piece.count;
  Encoded values{.byte_count = count * piece.format.file_size};
  switch (piece.coding) {
    case Coding::kPlain:
      if (wanted) values.bytes = content_.peek(values.byte_count);
      content_.skip(values.byte_count);
      return values;
    case Coding::kSplit:
      for (size_t i = 0; i <= planes_.size(); ++i) {
        PageBytes& plane = i < planes_.size() ? *planes_[i] : content_;
        if (wanted) std::memcpy(&scratch.planes[i * count], plane.peek(count), count);
        plane.skip(count);
      }
      values.bytes = scratch.planes.data();
      return values;
    case Coding::kDelta:
      piece.start = delta_runs_.previous();
      return delta_runs_.take(content_, count, scratch.value_runs);
    default:
      return value_runs_.take(content_, count, scratch.value_runs);
  }
}

Piece PageReader::advance(uint64_t rows, PieceScratch& scratch, bool wanted) {
  Piece piece;
  piece.format = leaf_->format;
  piece.defined_level = defined_level_;
  const uint64_t most = std::min(kPieceRows, kPieceBytes / piece.format.file_size);
  piece.rows = piece.count = static_cast<uint32_t>(std::min({rows, rows_left_, most}));
  rows_left_ -= piece.rows;
  if (defined_level_ > 0) {
    const Encoded levels = level_runs_.take(levels_, piece.rows, scratch.level_runs);
    piece.count = count_defined(levels, piece.rows, defined_level_);
    if (piece.count < piece.rows) piece.levels = levels;
  }
  if (piece.count == 0) return piece;
  if (!coding_) open_values();
  piece.coding = coding_.value_or(Coding::kPlain);
  piece.values = take_values(piece, scratch, wanted);
  // Nothing but their number places split values, so a surplus means that they were misread.
  if (piece.coding == Coding::kSplit && rows_left_ == 0 && content_.remaining() > 0) {
    throw Malformed("the byte streams are longer than the page's values");
  }
  return piece;
}

void PageReader::skip(uint64_t rows, PieceScratch& scratch) {
  while (rows > 0) rows -= advance(rows, scratch, false).rows;
}

}  // namespace stoker::parquet
