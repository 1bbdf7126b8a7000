#include <algorithm>

#include "base/ranges.h"
#include "base/threads.h"
#include "dataset/tables/parquet_catalog.h"

// Which bytes of a `ParquetCatalog`'s files are fetched, and which together.
namespace stoker {
namespace {

/// A reader of a header takes a little of what follows it.
constexpr uint64_t kOverrun = kKiB;
/// Arrow's writers and parquet-java end a page there, by default.
constexpr uint64_t kUsualPageRows = 20'000;

/// Adds spans for the wanted bytes of one row group. Spans before `apart` are left as they are.
///
/// A block that straddled two long chunks would be fetched twice, at the start of one and the end
/// of the other. So chunks are joined only until they fill a block.
void join(std::vector<Range> wanted, uint64_t block_bytes, size_t apart,
          std::vector<Range>& spans) {
  const uint64_t widest_gap = block_bytes / 32;
  std::ranges::sort(wanted, {}, &Range::begin);
  uint64_t left = total_size(wanted);
  const bool is_large = left >= block_bytes;
  for (const Range& bytes : wanted) {
    // The short tail of a large group stays with it, since the next may be read at another time.
    const bool is_tail = is_large && left < block_bytes;
    left -= bytes.size();
    if (spans.size() > apart && bytes.begin >= spans.back().begin &&
        bytes.begin <= spans.back().end + widest_gap &&
        (spans.back().size() < block_bytes || is_tail)) {
      spans.back().end = std::max(spans.back().end, bytes.end);
    } else {
      spans.push_back(bytes);
    }
  }
}

uint64_t dictionary_end(const parquet::Chunk& chunk) {
  return std::min(chunk.begin + chunk.dictionary_bytes, chunk.end);
}

/// Where a row probably is, going by the marks around it.
uint64_t guess_offset(const parquet::Chunk& chunk, uint64_t group_rows, uint64_t row,
                      const parquet::PageIndex& index) {
  if (row >= group_rows) return chunk.end;
  parquet::PageMark low = index.before(chunk, row);
  if (low.entries == 0) low.offset = dictionary_end(chunk);
  const parquet::PageMark high =
      index.after(chunk, row).value_or(parquet::PageMark{.row = group_rows, .offset = chunk.end});
  return low.offset + proportion(high.offset - std::min(low.offset, high.offset), row - low.row,
                                 high.row - low.row);
}

/// Each takes a request, so many small pages cost more to check than to fetch.
bool is_worth_checking(const std::vector<parquet::PageClaim>& claims) {
  constexpr uint64_t kFew = 16;
  constexpr uint64_t kBytesForARequest = 32 * kKiB;
  return claims.size() <= kFew ||
         claims.size() * kBytesForARequest <= claims.back().header.begin - claims[0].header.begin;
}

/// The pages that a reader of some rows takes, from the one that it enters at.
struct Passage {
  Range bytes;
  bool is_past_dictionary = false;
};

/// `rows` count from the group's first. A `table` is exact, and is not one of lists.
Passage passage_of(const parquet::Chunk& chunk, uint64_t group_rows, Range rows,
                   const parquet::PageTable* table, parquet::PageIndex& index) {
  // A reader of lists looks at the next page too, if its last row may go on there.
  const auto first = index.list_page(chunk, rows.begin);
  const auto last = index.list_page(chunk, std::min(rows.end, group_rows - 1));
  if (first && last) {
    return {{first->rows.begin > 0 ? first->bytes.begin : chunk.begin, last->bytes.end},
            first->is_past_dictionary};
  }
  if (table != nullptr) index.keep(chunk, table->find(rows.begin).first);
  const parquet::PageMark entrance = index.before(chunk, rows.begin);
  const uint64_t end =
      table != nullptr ? table->find(rows.end - 1).second
                       : std::min(guess_offset(chunk, group_rows, rows.end + kUsualPageRows, index),
                                  index.after(chunk, rows.end)
                                      .value_or(parquet::PageMark{.offset = chunk.end})
                                      .offset);
  return {{entrance.entries > 0 ? entrance.offset : chunk.begin, std::max(end, entrance.offset)},
          entrance.is_past_dictionary};
}

Catalog::Excerpt::Part part_of(const parquet::Chunk& chunk, Range group, const Catalog::Runs& runs,
                               const parquet::PageTable* table, parquet::PageIndex& index) {
  const auto first_list = index.list_page(chunk, 0);
  uint64_t front_end = table != nullptr ? table->begin : dictionary_end(chunk);
  if (first_list) front_end = first_list->bytes.begin;
  front_end += kOverrun;

  Catalog::Excerpt::Part part;
  for (const Range& run : runs) {
    const Range rows{run.begin - group.begin, run.end - group.begin};
    auto [bytes, is_past_dictionary] = passage_of(chunk, group.size(), rows, table, index);
    bytes.end = std::min(bytes.end + kOverrun, chunk.end);
    if (part.pages.empty() && !is_past_dictionary) {
      if (bytes.begin > front_end) {
        part.dictionary = {chunk.begin, front_end};
      } else {
        bytes.begin = chunk.begin;
      }
    }
    if (part.pages.empty() || bytes.begin >= part.pages.back().bytes.end + FetchPlan::kWorthAGap) {
      part.pages.push_back({bytes, guess_offset(chunk, group.size(), rows.begin, index)});
    } else {
      part.pages.back().bytes.end = std::max(part.pages.back().bytes.end, bytes.end);
    }
  }
  return part;
}

}  // namespace

bool ParquetCatalog::reads_through(Range before, Range after) const {
  return after.begin >= before.end && after.end <= group_of(before.begin).rows.end;
}

Range ParquetCatalog::stored_bytes(Range rows, size_t column) const {
  const Group& group = group_of(rows.begin);
  const parquet::Chunk* const chunk = find(group, column).chunk;
  if (chunk == nullptr) return {};
  return {chunk->begin, chunk->end - proportion(chunk->end - dictionary_end(*chunk),
                                                group.rows.end - rows.end, group.rows.size())};
}

std::vector<Range> ParquetCatalog::chunks_of(const Group& group,
                                             const Projection& projection) const {
  std::vector<Range> chunks;
  for (const size_t column : projection.columns) {
    if (const parquet::Chunk* chunk = find(group, column).chunk)
      chunks.push_back({chunk->begin, chunk->end});
  }
  return chunks;
}

// Shuffled row groups are read at different times, or by different ranks, and so are kept apart.
std::vector<Range> ParquetCatalog::spans(size_t file, const Projection& projection,
                                         uint64_t block_bytes) const {
  std::vector<Range> spans;
  for (const Group* group = &group_of(files()[file].rows.begin);
       group != groups_.data() + groups_.size() && group->file == file; ++group) {
    join(chunks_of(*group, projection), block_bytes, projection.is_shuffled ? spans.size() : 0,
         spans);
  }
  std::ranges::sort(spans, {}, &Range::begin);
  return spans;
}

bool ParquetCatalog::is_excerpt(const Runs& runs) const {
  const Group& group = group_of(runs[0].begin);
  return runs[0] != group.rows && files()[group.file].remote && group.is_worth_cutting();
}

Range ParquetCatalog::index_for(const Runs& runs, const Projection& projection) const {
  constexpr uint64_t kWorthARequest = 128 * kKiB;
  const Group& group = group_of(runs[0].begin);
  const uint64_t unwanted = proportion(total_size(chunks_of(group, projection)),
                                       group.rows.size() - total_size(runs), group.rows.size());
  return unwanted > kWorthARequest + 2 * group.offset_indexes.size() ? group.offset_indexes
                                                                     : Range{};
}

Catalog::Excerpt ParquetCatalog::excerpt(const Runs& runs, const Projection& projection,
                                         Bytes index, uint64_t block_bytes,
                                         SeekIndex& seeks) const {
  auto& pages = static_cast<parquet::PageIndex&>(seeks);
  const Group& group = group_of(runs[0].begin);
  const std::vector<parquet::Leaf>& leaves = file_schemas_[group.file]->leaves;
  std::vector<parquet::PageTable> stated;
  if (!index.empty()) {
    stated = parquet::read_offset_indexes(index, group.chunks, group.rows.size());
    pages.keep_lists(group.chunks, leaves, stated);
  }
  const std::vector<parquet::PageTable>& tables = index.empty() ? group.pages : stated;

  Excerpt excerpt;
  excerpt.is_exact = !tables.empty();
  std::vector<Range> wanted;
  for (const size_t column : projection.columns) {
    const parquet::Chunk* const chunk = find(group, column).chunk;
    if (chunk == nullptr || excerpt.columns.contains(column)) continue;
    const auto place = static_cast<size_t>(chunk - group.chunks.data());
    const bool has_table =
        !tables.empty() && !tables.at(place).pages.empty() && leaves[place].item_levels.empty();
    const parquet::PageTable* table = has_table ? &tables[place] : nullptr;
    std::vector<parquet::PageClaim> claims;
    if (!stated.empty() && has_table) {
      claims = table->unusual_pages(runs.back().begin - group.rows.begin);
      if (!is_worth_checking(claims)) {
        claims.clear();
        table = nullptr;
      }
    }
    Excerpt::Part& part = excerpt.columns[column] = part_of(*chunk, group.rows, runs, table, pages);
    for (const parquet::PageClaim& claim : claims)
      part.claims.push_back(
          {claim.header, [claim](Bytes header) { return claim.is_true(header); }});
    if (part.dictionary.size() > 0) wanted.push_back(part.dictionary);
    for (const Excerpt::Pages& run : part.pages) wanted.push_back(run.bytes);
    excerpt.whole_bytes += chunk->end - chunk->begin;
  }
  join(std::move(wanted), block_bytes, 0, excerpt.spans);
  return excerpt;
}

void ParquetCatalog::index_pages(const std::function<void()>& poll) {
  const auto walk = [&](size_t number, const CancelFlag& /*cancelled*/) {
    Group& group = groups_[number];
    if (!files()[group.file].remote || !group.is_worth_cutting() || group.offset_indexes.size() > 0)
      return;
    const std::shared_ptr<const File> file = open(group.file);
    for (size_t i = 0; i < group.chunks.size(); ++i) {
      group.pages.push_back(
          parquet::walk_pages(*file, group.chunks[i], file_schemas_[group.file]->leaves[i]));
    }
  };
  parallel_for(groups_.size(), poll, walk, Bound::kByLatency);
}

}  // namespace stoker
