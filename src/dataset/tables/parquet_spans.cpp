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

/// `rows` count from the group's first.
Catalog::Excerpt::Part part_of(const parquet::Chunk& chunk, uint64_t group_rows, Range rows,
                               const parquet::PageTable* table, parquet::PageIndex& index) {
  const bool is_exact = table != nullptr && !table->pages.empty();
  if (is_exact) index.keep(chunk, table->find(rows.begin).first);
  const parquet::PageMark entrance = index.before(chunk, rows.begin);
  const uint64_t end = is_exact ? table->find(rows.end - 1).second
                                : guess_offset(chunk, group_rows, rows.end + kUsualPageRows, index);
  const uint64_t front_end = (is_exact ? table->begin : dictionary_end(chunk)) + kOverrun;

  Catalog::Excerpt::Part part;
  part.pages = {chunk.begin, std::min(std::max(end, entrance.offset) + kOverrun, chunk.end)};
  part.rushed_end = guess_offset(chunk, group_rows, rows.begin, index);
  if (entrance.entries > 0 && (entrance.is_past_dictionary || entrance.offset > front_end)) {
    part.pages.begin = entrance.offset;
    if (!entrance.is_past_dictionary) part.dictionary = {chunk.begin, front_end};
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

bool ParquetCatalog::is_excerpt(Range rows) const {
  const Group& group = group_of(rows.begin);
  return rows != group.rows && files()[group.file].remote && group.is_worth_cutting();
}

Range ParquetCatalog::index_for(Range rows, const Projection& projection) const {
  constexpr uint64_t kWorthARequest = 128 * kKiB;
  const Group& group = group_of(rows.begin);
  const uint64_t unwanted = proportion(total_size(chunks_of(group, projection)),
                                       group.rows.size() - rows.size(), group.rows.size());
  return unwanted > kWorthARequest + 2 * group.offset_indexes.size() ? group.offset_indexes
                                                                     : Range{};
}

Catalog::Excerpt ParquetCatalog::excerpt(Range rows, const Projection& projection, Bytes index,
                                         uint64_t block_bytes, SeekIndex& seeks) const {
  auto& pages = static_cast<parquet::PageIndex&>(seeks);
  const Group& group = group_of(rows.begin);
  std::vector<parquet::PageTable> stated;
  if (!index.empty())
    stated = parquet::read_offset_indexes(index, group.chunks, file_schemas_[group.file]->leaves);
  const std::vector<parquet::PageTable>& tables = index.empty() ? group.pages : stated;

  Excerpt excerpt;
  excerpt.is_exact = !tables.empty();
  std::vector<Range> wanted;
  for (const size_t column : projection.columns) {
    const parquet::Chunk* const chunk = find(group, column).chunk;
    if (chunk == nullptr || excerpt.columns.contains(column)) continue;
    const Range within{rows.begin - group.rows.begin, rows.end - group.rows.begin};
    const parquet::PageTable* table =
        tables.empty() ? nullptr : &tables.at(chunk - group.chunks.data());
    std::vector<parquet::PageClaim> claims;
    if (!stated.empty() && !table->pages.empty()) {
      claims = table->unusual_pages(within.begin);
      if (!is_worth_checking(claims)) {
        claims.clear();
        table = nullptr;
      }
    }
    Excerpt::Part& part = excerpt.columns[column] =
        part_of(*chunk, group.rows.size(), within, table, pages);
    for (const parquet::PageClaim& claim : claims)
      part.claims.push_back(
          {claim.header, [claim](Bytes header) { return claim.is_true(header); }});
    if (part.dictionary.size() > 0) wanted.push_back(part.dictionary);
    wanted.push_back(part.pages);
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
