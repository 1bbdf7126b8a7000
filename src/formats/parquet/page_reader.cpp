#include "formats/parquet/page_reader.h"

#include <bit>

#include "base/text.h"
#include "formats/parquet/block_relay.h"

namespace stoker::parquet {

void PageReader::open(const PageHeader& page, const Leaf& leaf, bool read_whole) {
  const bool is_dictionary_page = page.kind == PageKind::kDictionary;
  leaf_ = &leaf;
  entries_left_ = page.values;
  skipped_ = 0;
  encoding_ = page.encoding;
  if (is_dictionary_page && encoding_ == Encoding::kPlainDictionary) encoding_ = Encoding::kPlain;
  if (is_dictionary_page && encoding_ != Encoding::kPlain) {
    throw Malformed("the dictionary is not plainly encoded");
  }
  coding_.reset();
  has_strings_ = false;
  planes_.clear();
  has_lists_ = !is_dictionary_page && !leaf.item_levels.empty();
  defined_level_ = is_dictionary_page ? 0 : leaf.defined_level;

  context_.fetcher->verify_crc(*context_.file, page);
  content_.open(page.content);
  if (!read_whole && !page.crc) content_.verify_ahead();
  if (has_lists_) {
    if (!repetitions_) repetitions_ = std::make_unique<Repetitions>(context_);
    open_levels(page, page.repetitions, page.repetition_encoding, repetitions_->bytes());
    repetitions_->reset(page.values, static_cast<uint32_t>(leaf.item_levels.size()),
                        context_.needs_repetitions);
  }
  if (defined_level_ > 0) {
    open_levels(page, page.levels, page.level_encoding, levels_);
    level_runs_.reset(static_cast<uint32_t>(std::bit_width(defined_level_)));
  }
}

RowCount PageReader::count_rows(const PageHeader& page, const Leaf& leaf, uint64_t entries,
                                SliceScratch& scratch) {
  if (!repetitions_) repetitions_ = std::make_unique<Repetitions>(context_);
  const bool is_at_front =
      page.kind == PageKind::kData && page.repetition_encoding == Encoding::kRle;
  PageBytes& bytes = is_at_front ? content_ : repetitions_->bytes();
  is_at_front ? bytes.open_front(page.content)
              : open_levels(page, page.repetitions, page.repetition_encoding, bytes);
  return parquet::count_rows(bytes, entries, static_cast<uint32_t>(leaf.item_levels.size()),
                             scratch.level_runs);
}

void PageReader::open_levels(const PageHeader& page, const Stream& apart, Encoding encoding,
                             PageBytes& out) {
  if (page.kind == PageKind::kDataV2) return out.open(apart);
  // The specification and the common readers disagree on BIT_PACKED's bit order.
  if (encoding != Encoding::kRle) throw Malformed("levels are supported only in the RLE encoding");
  out.open_section(content_, content_.take_length());
}

void PageReader::open_values() {
  const Physical physical = leaf_->physical;
  const bool is_boolean = physical == Physical::kBoolean;
  if (leaf_->type.is_null()) throw Malformed("a column of the null type has a value");
  if (is_dictionary(encoding_)) {
    coding_ = Coding::kDictionary;
    value_runs_.reset(*content_.peek(1));
    content_.skip(1);
  } else if (open_strings()) {
    coding_ = Coding::kPlain;
  } else if (encoding_ == Encoding::kPlain) {
    coding_ = is_boolean ? Coding::kPacked : Coding::kPlain;
    value_runs_.reset_to_bare_bits();
  } else if (encoding_ == Encoding::kRle && is_boolean) {
    coding_ = Coding::kPacked;
    if (content_.take_length() > content_.remaining()) throw Truncated();
    value_runs_.reset(1);
  } else if (encoding_ == Encoding::kDeltaBinaryPacked &&
             (physical == Physical::kInt32 || physical == Physical::kInt64)) {
    coding_ = Coding::kDelta;
    delta_runs_.reset(content_);
  } else if (encoding_ == Encoding::kByteStreamSplit && !is_boolean &&
             physical != Physical::kByteArray) {
    coding_ = Coding::kSplit;
    open_planes(leaf_->format.file_size);
  } else {
    throw Malformed(concat("encoding ", static_cast<int>(encoding_), " is not supported for ",
                           leaf_->type.item, " values"));
  }
}

bool PageReader::open_strings() {
  const bool is_fixed = leaf_->physical == Physical::kFixedByteArray;
  if (!is_fixed && leaf_->physical != Physical::kByteArray) return false;
  const bool is_split = is_fixed && encoding_ == Encoding::kByteStreamSplit;
  // Numbers of a fixed length are left to the back end where they can be.
  const bool needs_lengths = leaf_->type.is_string || !is_fixed;
  has_strings_ = is_delta_of_strings(encoding_) ||
                 (needs_lengths && (is_split || encoding_ == Encoding::kPlain));
  if (!has_strings_) return false;
  if (is_split) open_planes(leaf_->fixed_length);
  if (!strings_) strings_ = std::make_unique<StringDecoder>(context_, content_);
  strings_->open(encoding_, leaf_->fixed_length, planes_);
  return true;
}

void PageReader::open_planes(uint32_t size) {
  if (size > kMostPlanes) throw Malformed(concat("values are split into over ", kMostPlanes));
  if (content_.remaining() % size != 0) throw Malformed("the byte streams differ in length");
  const uint64_t length = content_.remaining() / size;
  for (uint32_t i = 1; i < size; ++i) {
    planes_.push_back(std::make_unique<PageBytes>(context_));
    planes_.back()->open_section(content_, length);
  }
}

// Only a decimal may be shorter than its column's width, and it is big-endian.
void PageReader::take_stored_as_strings(uint32_t count, uint8_t* out) {
  const uint32_t size = leaf_->format.file_size;
  for (uint32_t i = 0; i < count; ++i, out += size) {
    const uint64_t length = strings_->next();
    if (length == 0 || length > size) throw Malformed("a decimal has an impossible length");
    strings_->copy(length, out + size - length);
    std::memset(out, out[size - length] < 128 ? 0 : 255, size - length);
  }
}

Encoded PageReader::take_values(PageSlice& slice, SliceScratch& scratch, bool wanted) {
  const uint32_t count = slice.count;
  Encoded values{scratch.values.data(), nullptr, count * slice.format.file_size};
  if (has_strings_) {
    if (!wanted) strings_->skip(count);
    if (!wanted || leaf_->type.is_string) return {};
    take_stored_as_strings(count, scratch.values.data());
    return values;
  }
  switch (slice.coding) {
    case Coding::kPlain:
      if (wanted && context_.blocks != nullptr && content_.is_by_blocks() &&
          content_.available() < values.byte_count) {
        context_.blocks->aim(content_.stream());
        slice.blocks = context_.blocks;
        slice.start = content_.position();
      } else if (wanted) {
        values.bytes = content_.peek(values.byte_count);
      }
      content_.skip(values.byte_count);
      return values;
    case Coding::kSplit:
      for (size_t i = 0; i <= planes_.size(); ++i) {
        PageBytes& plane = i < planes_.size() ? *planes_[i] : content_;
        if (wanted) std::memcpy(&scratch.values[i * count], plane.peek(count), count);
        plane.skip(count);
      }
      return values;
    case Coding::kDelta:
      slice.start = delta_runs_.previous();
      return delta_runs_.take(content_, count, scratch.value_runs);
    default:
      return value_runs_.take(content_, count, scratch.value_runs);
  }
}

PageSlice PageReader::advance(uint32_t entries, SliceScratch& scratch, bool wanted) {
  PageSlice slice;
  slice.format = leaf_->format;
  slice.defined_level = defined_level_;
  slice.rows = slice.count = entries;
  if (defined_level_ > 0) {
    const Encoded levels = level_runs_.take(levels_, slice.rows, scratch.level_runs);
    slice.count = count_defined(levels, slice.rows, defined_level_);
    if (slice.count < slice.rows) slice.levels = levels;
  }
  if (slice.count == 0) return slice;
  if (!coding_) open_values();
  slice.coding = coding_.value_or(Coding::kPlain);
  slice.values = take_values(slice, scratch, wanted);
  return slice;
}

uint32_t PageReader::most_entries() const {
  // Long strings come fewer at a time, so that a back end can be given them all.
  const uint64_t string_bytes = leaf_->type.is_string && encoding_ == Encoding::kPlain
                                    ? content_.remaining() / std::max<uint64_t>(entries_left_, 1)
                                    : 0;
  constexpr uint64_t kFewest = 64;
  return static_cast<uint32_t>(
      std::min<uint64_t>({kSliceRows, kSliceBytes / leaf_->format.file_size,
                          std::max(kFewest, kStringSliceBytes * 3 / 4 / (string_bytes + 1))}));
}

Repetitions::Cut PageReader::cut(uint64_t& rows, uint32_t most, SliceScratch& scratch) {
  const auto flat = static_cast<uint32_t>(std::min<uint64_t>({rows, entries_left_, most}));
  const Repetitions::Cut taken = has_lists_ ? repetitions_->take(rows, most, scratch)
                                            : Repetitions::Cut{nullptr, flat, flat, true};
  rows -= taken.rows_begun;
  entries_left_ -= taken.entries;
  return taken;
}

LevelsAndValues PageReader::take(uint64_t& rows, SliceScratch& scratch) {
  while (skipped_ > 0) {
    const auto entries = static_cast<uint32_t>(std::min<uint64_t>(skipped_, most_entries()));
    skipped_ -= advance(entries, scratch, false).rows;
  }
  const Repetitions::Cut taken = cut(rows, most_entries(), scratch);
  LevelsAndValues data{advance(taken.entries, scratch, true), leaf_, taken.levels, taken.ends_row};
  if (has_lists_) data.row_starts = &scratch.row_starts;
  if (has_strings_ && leaf_->type.is_string) data.strings = strings_.get();
  // Nothing but their number places split values, so a surplus means that they were misread.
  const uint64_t to_come = data.strings != nullptr ? data.slice.count : 0;
  if (!planes_.empty() && entries_left_ == 0 && content_.remaining() > to_come) {
    throw Malformed("the byte streams are longer than the page's values");
  }
  return data;
}

bool PageReader::skip(uint64_t& rows, SliceScratch& scratch) {
  const uint32_t entries = cut(rows, UINT32_MAX, scratch).entries;
  skipped_ += entries;
  return entries > 0;
}

}  // namespace stoker::parquet
