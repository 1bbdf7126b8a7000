#include "formats/parquet/column_cursor.h"

#include "base/ranges.h"
#include "base/text.h"
#include "formats/parquet/page_table.h"
#include "formats/slice_picks.h"
#include "stoker/error.h"

namespace stoker::parquet {
namespace {

/// A streamed dictionary may be passed over this many times, and as many entries again for each one
/// that is taken. Rows that jump about in it more need it kept, or time would be quadratic.
constexpr uint64_t kFreePasses = 16;

[[noreturn]] void throw_no_first_row() { throw Malformed("the column begins inside a row"); }

bool leaves_in_blocks(BlockUse use, const ChunkSource& source, LevelsSink& sink) {
  const Leaf& leaf = *source.leaf;
  // A block may be read twice, which for a remote file could mean fetching it again.
  return sink.block_use() >= use && has_plain_words(leaf) && !source.file->remote() &&
         sink.map_unread({{.format = leaf.format, .rows = 1, .count = 1}, &leaf});
}

}  // namespace

void throw_page_error(const File& file, const Leaf& leaf, uint64_t offset, const Malformed& error) {
  throw DataError(concat(quote_path(file.path()), ": column ", quote(leaf.type.name),
                         ": bad page at byte ", offset, ": ", error.what()));
}

PageWorkspace::PageWorkspace(uint64_t limit, Meters& totals, StageClock& clock,
                             const CancelFlag& stop)
    : Workspace(limit, totals, stop),
      fetcher_(memory_limit, meters, clock, cancelled),
      context_{&memory_limit, &fetcher_},
      dictionary_reader_(context_) {}

ColumnCursor::ColumnCursor(ColumnUse use, const ReadCapacity& read_capacity, PageIndex& index,
                           Ledger& ledger)
    : use_(use),
      dictionary_limit_(read_capacity.dictionary),
      keeps_all_(read_capacity.keeps_all),
      largest_reread_(read_capacity.largest_reread),
      index_(index),
      memory_limit_(read_capacity.pages, ledger),
      context_{&memory_limit_},
      page_(context_) {}

void ColumnCursor::read(const ChunkSource& source, const Picks& picks, PageWorkspace& workspace,
                        LevelsSink& sink) {
  picks_ = picks;
  workspace_ = &workspace;
  context_.fetcher = &workspace.fetcher_;
  workspace.fetcher_.follow(lookahead_);
  context_.file = source_.file = source.file;
  context_.needs_repetitions = sink.needs_repetitions();
  may_relay_ = sink.pages() != nullptr;
  context_.blocks = leaves_in_blocks(BlockUse::kAll, source, sink) ? &blocks_ : nullptr;
  try {
    const uint64_t first = picks.rows.begin - source.rows.begin;
    if (source.chunk != source_.chunk) enter(source, first, sink);
    if (first != row_) {
      jump_towards(first);
      advance(first, nullptr);
    }
    if (!picks.is_whole()) return give_picks(sink);
    advance(picks.rows.end - source.rows.begin, &sink);
  } catch (const Malformed& error) {
    throw_page_error(*source.file, *source.leaf, page_offset_, error);
  } catch (const OverLimit& over) {
    throw ReadCapacityRequest(over.memory_limit == &memory_limit_
                                  ? ReadCapacity{.pages = over.wanted}
                                  : ReadCapacity{.thread = over.wanted});
  }
}

void ColumnCursor::release() {
  streamed_.reset();
  std::destroy_at(&blocks_);
  std::destroy_at(&page_);
  std::construct_at(&page_, context_);
  std::construct_at(&blocks_, context_);
  source_ = {};
}

void ColumnCursor::enter(const ChunkSource& source, uint64_t row, LevelsSink& sink) {
  source_ = source;
  header_guess_.kept_bytes = 0;
  blocks_.close();
  lookahead_ = Lookahead(source.reach, source.chunk->begin, source.chunk->end);
  dictionary_page_.reset();
  dictionary_size_.reset();
  trusts_headers_.reset();
  is_streaming_ = false;
  rewind();
  // Coming back for a remote dictionary would fetch it again.
  if (!source.file->remote() || index_.before(*source.chunk, row).is_past_dictionary) return;
  if (index_.list_page(*source.chunk, row).value_or(ListPage{}).is_past_dictionary) return;
  find_dictionary();
  if (dictionary_page_) load_dictionary(sink);
  rewind();
}

void ColumnCursor::find_dictionary() {
  const uint64_t data_offset = std::exchange(page_offset_, source_.chunk->begin);
  const PageHeader first =
      context_.fetcher->read_header(*source_.file, *source_.chunk, page_offset_, header_guess_);
  if (first.kind == PageKind::kDictionary) dictionary_page_ = first;
  page_offset_ = data_offset;
}

void ColumnCursor::close_page() {
  page_.close();
  relay_.close();
}

void ColumnCursor::rewind() {
  close_page();
  row_ = entries_before_next_page_ = expected_entries_ = 0;
  last_end_.reset();
  next_page_offset_ = dictionary_page_ ? dictionary_page_->body_end : source_.chunk->begin;
}

PageHeader ColumnCursor::read_next_header() {
  page_offset_ = next_page_offset_;
  return context_.fetcher->read_header(*source_.file, *source_.chunk, page_offset_, header_guess_);
}

void ColumnCursor::jump_towards(uint64_t row) {
  if (row < row_) rewind();
  const PageMark mark = index_.before(*source_.chunk, row);
  if (mark.entries > 0 && mark.offset > next_page_offset_) {
    close_page();
    row_ = mark.row;
    entries_before_next_page_ = mark.entries;
    last_end_.reset();
    next_page_offset_ = mark.offset;
    expected_entries_ = mark.page_entries;
  }
  if (!source_.leaf->item_levels.empty() && row > row_) jump_by_offset_index(row);
}

bool ColumnCursor::is_past_last_page() const {
  return last_end_ ? next_page_offset_ >= *last_end_
                   : entries_before_next_page_ == source_.chunk->entries;
}

void ColumnCursor::jump_by_offset_index(uint64_t row) {
  read_offset_indexes();
  const std::optional<ListPage> stated = index_.list_page(*source_.chunk, row);
  if (!stated || stated->rows.begin <= row_ || stated->bytes.begin <= next_page_offset_) return;
  // An index has no checksum, so the page that it leads to must bear it out.
  close_page();
  bool is_true = false;
  try {
    const PageHeader page = context_.fetcher->read_header(*source_.file, *source_.chunk,
                                                          stated->bytes.begin, header_guess_);
    if (page.holds_rows() && page.body_end == stated->bytes.end) {
      const RowCount found =
          page_.count_rows(page, *source_.leaf, page.values, workspace_->scratch);
      is_true = found.begins_with_row && found.rows_begun == stated->rows.size();
    }
  } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch)
    // If the fault is the page's, it is met again on the way.
  }
  if (!is_true) {
    index_.distrust_lists(*source_.chunk);
    return rewind();
  }
  row_ = stated->rows.begin;
  next_page_offset_ = stated->bytes.begin;
  last_end_ = stated->last_end;
  expected_entries_ = 0;
}

// Those of a remote file are fetched ahead, with the pages that they lead to.
void ColumnCursor::read_offset_indexes() {
  constexpr uint64_t kLargest = kMiB;
  const auto& [range, chunks, leaves] = source_.indexes;
  const uint64_t most = std::min(kLargest, (source_.chunk->end - source_.chunk->begin) / 2);
  if (range.size() == 0 || range.size() > most || source_.file->remote() ||
      index_.has_lists(*source_.chunk))
    return;
  std::vector<uint8_t> bytes(range.size());
  context_.fetcher->read(*source_.file, range.begin, bytes);
  index_.keep_lists(*chunks, *leaves,
                    parquet::read_offset_indexes(bytes, *chunks, source_.rows.size()));
}

bool ColumnCursor::is_worth_counting(const PageHeader& page, uint64_t rows) const {
  return page.holds_rows() && page.values > 0 &&
         2 * rows >= proportion(page.values, source_.rows.size(),
                                std::max(source_.chunk->entries, source_.rows.size()));
}

std::optional<uint64_t> ColumnCursor::rows_in(const PageHeader& page, uint64_t first_wanted) {
  // Arrow before 12.0 stated a page's entries as its rows.
  const bool is_stated = page.rows > 0 && page.rows < page.values;
  if (is_stated && row_ > 0 && trusts_headers_.value_or(false)) return page.rows;
  if (first_wanted <= row_ || !is_worth_counting(page, first_wanted - row_)) return std::nullopt;
  context_.fetcher->verify_crc(*source_.file, page);
  const RowCount found = page_.count_rows(page, *source_.leaf, page.values, workspace_->scratch);
  if (row_ == 0 && !found.begins_with_row) throw_no_first_row();
  if (is_stated && !trusts_headers_) trusts_headers_ = found.rows_begun == page.rows;
  return found.rows_begun;
}

// Whatever the format asks, some writers have split rows between pages that they indexed.
bool ColumnCursor::can_stop_between_pages() {
  if (is_past_last_page() || row_ == source_.rows.size()) return false;
  const uint64_t row = source_.rows.begin + row_;
  const uint64_t next = row < picks_.rows.end ? picks_.first_from(row) : source_.rows.end;
  if (next == row) return false;
  const PageHeader page = read_next_header();
  if (!is_worth_counting(page, next - row)) return false;
  context_.fetcher->verify_crc(*source_.file, page);
  return page_.count_rows(page, *source_.leaf, 1, workspace_->scratch).begins_with_row;
}

bool ColumnCursor::open_next_page(uint64_t first_wanted) {
  if (is_past_last_page()) return false;
  const PageHeader page = read_next_header();
  if (expected_entries_ != 0 && std::exchange(expected_entries_, 0) != page.values) {
    throw Malformed("the page does not have the rows that the file's offset index gives it");
  }
  next_page_offset_ = page.body_end;
  if (page.kind == PageKind::kDictionary) {
    if (page_offset_ != source_.chunk->begin) throw Malformed("a dictionary follows other pages");
    dictionary_page_ = page;
    return true;
  }
  if (!last_end_) {
    index_.note(*source_.chunk,
                {row_, entries_before_next_page_, page_offset_, static_cast<uint32_t>(page.values),
                 page.holds_rows() && !is_dictionary(page.encoding)},
                source_.file->remote() != nullptr);
  }
  entries_before_next_page_ += page.values;
  if (entries_before_next_page_ > source_.chunk->entries) {
    throw Malformed("the column has more values than the footer says");
  }
  const std::optional<uint64_t> rows =
      source_.leaf->item_levels.empty() ? page.values : rows_in(page, first_wanted);
  if (rows && row_ + *rows <= first_wanted) {
    row_ += *rows;
  } else if (page.values > 0 && !(may_relay_ && relay_.open(page, *source_.leaf))) {
    page_.open(page, *source_.leaf);
  }
  return true;
}

void ColumnCursor::give_picks(LevelsSink& sink) {
  const uint64_t start = source_.rows.begin;
  while (true) {
    advance(end_of_nearby_picks(), &sink);
    if (start + row_ == picks_.rows.end) return;
    const uint64_t next = picks_.first_from(start + row_) - start;
    if (next == row_) continue;
    if (next > entries_before_next_page_) jump_towards(next);
    advance(next, nullptr);
  }
}

uint64_t ColumnCursor::end_of_nearby_picks() {
  const uint64_t start = source_.rows.begin;
  uint64_t end = row_ + kSliceRows;
  if (source_.leaf->item_levels.empty()) {
    // The next page may have no chosen row.
    while (row_ == entries_before_next_page_ && open_next_page(row_)) continue;
    // A whole page that is given to its end need not be kept.
    if (relay_.rows_left() > 0) return std::min(entries_before_next_page_, picks_.rows.end - start);
    end = std::min(end, entries_before_next_page_);
  } else {
    // About as many rows as fill a page slice.
    end = row_ + proportion(kSliceRows, source_.rows.size(),
                            std::max(source_.chunk->entries, source_.rows.size()));
  }
  return picks_.last_before(std::clamp(start + end, start + row_ + 1, picks_.rows.end)) + 1 - start;
}

void ColumnCursor::advance(uint64_t row, LevelsSink* sink) {
  const bool has_lists = !source_.leaf->item_levels.empty();
  while (row_ < row || has_lists) {
    context_.fetcher->stop_if_cancelled();
    if (relay_.rows_left() > 0) {
      relay(std::min(row - row_, relay_.rows_left()), sink);
      continue;
    }
    if (page_.entries_left() == 0) {
      // Other cursors may have marked the way meanwhile.
      if (has_lists && sink == nullptr) jump_towards(row);
      if (row_ == row && sink != nullptr && can_stop_between_pages()) return;
      if (open_next_page(sink != nullptr ? 0 : row)) continue;
      if (row_ < source_.rows.size()) throw Malformed("the column ends before its row group does");
      return;
    }
    uint64_t rows = row - row_;
    const bool has_moved =
        sink != nullptr ? give(rows, *sink) : page_.skip(rows, workspace_->scratch);
    row_ = row - rows;
    if (has_moved && row_ == 0) throw_no_first_row();
    if (has_moved) continue;
    if (row_ == source_.rows.size()) throw Malformed("the column has more rows than its row group");
    return;
  }
}

bool ColumnCursor::give(uint64_t& rows, LevelsSink& sink) {
  // Loaded only now, since a run that starts after the fall back to plain pages needs none.
  if (page_.uses_dictionary() && !dictionary_size_) load_dictionary(sink);
  const uint64_t wanted = rows;
  LevelsAndValues data = page_.take(rows, workspace_->scratch);
  if (data.slice.rows == 0) return false;
  if (row_ == 0 && data.row_starts != nullptr && !data.row_starts->has(0)) throw_no_first_row();
  data.slice.first_row = source_.rows.begin + row_;
  data.slice.dictionary_size = dictionary_size_.value_or(0);
  if (is_streaming_ && page_.uses_dictionary()) data.dictionary = this;
  std::optional<SlicePicks> picks;
  if (!picks_.is_whole()) {
    // A page slice that begins no row has the rest of the one before.
    const uint64_t end = data.slice.first_row + wanted - rows;
    picks.emplace(picks_, Range{std::min(data.slice.first_row, end - 1), end});
    data.slice.picks = picks->unless_whole();
  }
  picks && picks->size() == 0 ? data.pass_over_strings() : sink.add_rows(data);
  return true;
}

void ColumnCursor::relay(uint64_t rows, LevelsSink* sink) {
  if (sink == nullptr) {
    relay_.skip(rows);
    row_ += rows;
    return;
  }
  const bool uses_dictionary = is_dictionary(relay_.header().encoding);
  if (uses_dictionary && !dictionary_size_) load_dictionary(*sink);
  const uint64_t first = source_.rows.begin + row_;
  std::optional<SlicePicks> picks;
  if (!picks_.is_whole()) picks.emplace(picks_, Range{first, first + rows});
  const PageSlice slice{.format = source_.leaf->format,
                        .first_row = first,
                        .picks = picks ? picks->unless_whole() : nullptr,
                        .rows = static_cast<uint32_t>(rows),
                        .count = static_cast<uint32_t>(rows),
                        .dictionary_size = dictionary_size_.value_or(0),
                        .coding = uses_dictionary ? Coding::kDictionary : Coding::kPlain};
  if (!is_streaming_ &&
      relay_.give({slice, source_.leaf}, context_, *source_.chunk, header_guess_, *sink)) {
    row_ += rows;
    return;
  }
  page_.open(relay_.header(), *source_.leaf);
  uint64_t passed = relay_.rows_passed();
  page_.skip(passed, workspace_->scratch);
  relay_.close();
}

void ColumnCursor::load_dictionary(LevelsSink& sink) {
  if (!dictionary_page_) find_dictionary();
  if (!dictionary_page_) throw Malformed("the page refers to a dictionary that the column lacks");
  const PageHeader& page = *dictionary_page_;
  const uint64_t data_offset = std::exchange(page_offset_, source_.chunk->begin);
  const uint64_t bytes = dictionary_bytes(page, *source_.leaf, use_);
  is_streaming_ = !keeps_all_ && can_stream(page, *source_.leaf, use_);
  if (!is_streaming_ && bytes > dictionary_limit_) throw ReadCapacityRequest({.dictionary = bytes});

  skips_left_ = bytes <= largest_reread_ ? INT64_MAX : kFreePasses * page.values;
  if (is_streaming_) {
    if (!streamed_) streamed_ = std::make_unique<PageReader>(context_);
    streamed_->open(page, *source_.leaf);
  } else if (!may_relay_ || !relay_.give_dictionary(page, *source_.leaf, source_.rows.begin,
                                                    context_, *source_.chunk, sink)) {
    read_dictionary(page, sink);
  }
  dictionary_size_ = static_cast<uint32_t>(page.values);
  page_offset_ = data_offset;
}

void ColumnCursor::read_dictionary(const PageHeader& page, LevelsSink& sink) {
  workspace_->context_.file = source_.file;
  workspace_->context_.blocks =
      leaves_in_blocks(BlockUse::kDictionaries, source_, sink) ? &blocks_ : nullptr;
  PageReader& reader = workspace_->dictionary_reader_;
  // The end of a dictionary of strings may never be looked at.
  reader.open(page, *source_.leaf, !source_.leaf->type.is_string);
  for (uint64_t left = page.values; left > 0;) {
    const auto first = static_cast<uint32_t>(page.values - left);
    LevelsAndValues data = reader.take(left, workspace_->scratch);
    data.slice.first_row = source_.rows.begin;
    sink.add_dictionary(data, first);
  }
}

// Plain strings use none of the scratch space, which the entries that refer to them still hold.
StringReader& ColumnCursor::seek(uint32_t entry) {
  const PageHeader& page = dictionary_page_.value();  // NOLINT(bugprone-unchecked-optional-access)
  if (entry < page.values - streamed_->entries_left()) streamed_->open(page, *source_.leaf);
  uint64_t count = entry - (page.values - streamed_->entries_left());
  skips_left_ += kFreePasses;
  if (count > skips_left_) {
    throw ReadCapacityRequest(
        {.dictionary = dictionary_bytes(page, *source_.leaf, use_), .keeps_all = true});
  }
  skips_left_ -= count;
  streamed_->skip(count, workspace_->scratch);
  count = 1;
  return *streamed_->take(count, workspace_->scratch).strings;
}

}  // namespace stoker::parquet
