#include "formats/parquet/page_table.h"

#include <algorithm>
#include <map>

#include "formats/parquet/page_header.h"

// Field numbers are those of parquet.thrift.
namespace stoker::parquet {
namespace {

struct PageLocation {
  uint64_t offset = 0;
  uint64_t bytes = 0;
  uint64_t first_row = 0;
};

std::vector<PageLocation> read_locations(ThriftReader& reader) {
  std::vector<PageLocation> locations;
  const auto read_location = [&] {
    PageLocation& location = locations.emplace_back();
    reader.fields([&](int64_t id) {
      if (id == 1) location.offset = reader.count();
      if (id == 2) location.bytes = reader.count(INT32_MAX);
      if (id == 3) location.first_row = reader.count();
    });
  };
  reader.fields([&](int64_t id) {
    if (id == 1) reader.items(read_location);
  });
  return locations;
}

PageTable table_of(const std::vector<PageLocation>& locations, const Chunk& chunk, uint64_t rows) {
  if (locations.empty() || locations[0].first_row != 0 || locations[0].offset < chunk.begin)
    return {};
  const bool is_counted = chunk.dictionary_pages != Chunk::kUncounted;
  PageTable table{locations[0].offset, {}, is_counted ? chunk.dictionary_pages : locations.size()};
  if (table.begin == chunk.begin) table.dictionary_pages = 0;
  uint64_t offset = table.begin;
  for (size_t i = 0; i < locations.size(); ++i) {
    const PageLocation& page = locations[i];
    const uint64_t end_row = i + 1 < locations.size() ? locations[i + 1].first_row : rows;
    if (page.offset != offset || page.bytes == 0 || end_row < page.first_row ||
        end_row - page.first_row > INT32_MAX)
      return {};
    table.pages.push_back(
        {static_cast<uint32_t>(end_row - page.first_row), static_cast<uint32_t>(page.bytes)});
    offset += page.bytes;
  }
  return offset <= chunk.end ? table : PageTable{};
}

}  // namespace

std::pair<PageMark, uint64_t> PageTable::find(uint64_t row) const {
  PageMark mark{.offset = begin};
  size_t page = 0;
  for (; page + 1 < pages.size() && mark.row + pages[page].rows <= row; ++page) {
    mark.row += pages[page].rows;
    mark.offset += pages[page].bytes;
  }
  mark.entries = mark.row;
  mark.page_entries = pages[page].rows;
  mark.is_past_dictionary = page >= dictionary_pages;
  return {mark, mark.offset + pages[page].bytes};
}

std::vector<PageClaim> PageTable::unusual_pages(uint64_t row) const {
  // A header's count of values comes after at most four integers, and before its statistics.
  constexpr uint32_t kHeaderBytes = 64;
  std::map<uint32_t, size_t> counts;
  for (const Page& page : pages) ++counts[page.rows];
  const uint32_t usual =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
  std::vector<PageClaim> claims;
  const uint64_t end = find(row).first.offset;
  uint64_t offset = begin;
  for (auto page = pages.begin(); offset < end; offset += page++->bytes) {
    if (page->rows != usual)
      claims.push_back({{offset, offset + std::min(page->bytes, kHeaderBytes)}, page->rows});
  }
  return claims;
}

std::vector<PageTable> read_offset_indexes(Bytes bytes, const std::vector<Chunk>& chunks,
                                           uint64_t rows) {
  std::vector<PageTable> tables(chunks.size());
  try {
    for (size_t i = 0; i < chunks.size(); ++i) {
      ThriftReader reader(bytes);
      const std::vector<PageLocation> locations = read_locations(reader);
      bytes = bytes.subspan(reader.position());
      tables[i] = table_of(locations, chunks[i], rows);
    }
  } catch (const Malformed&) {
    return std::vector<PageTable>(chunks.size());
  }
  return tables;
}

PageTable walk_pages(const File& file, const Chunk& chunk, const Leaf& leaf) try {
  if (!leaf.item_levels.empty()) return {};
  PageTable table{chunk.begin, {}, 0};
  HeaderGuess guess;
  uint64_t rows = 0;
  for (uint64_t offset = chunk.begin; rows < chunk.entries;) {
    const PageHeader page = read_page_header(file, chunk, offset, guess);
    if (page.kind == PageKind::kDictionary) {
      if (offset != chunk.begin) return {};
      table.begin = page.body_end;
    } else {
      table.pages.push_back(
          {static_cast<uint32_t>(page.values), static_cast<uint32_t>(page.body_end - offset)});
      if (is_dictionary(page.encoding)) table.dictionary_pages = table.pages.size();
      rows += page.values;
    }
    offset = page.body_end;
  }
  return rows == chunk.entries ? table : PageTable{};
} catch (const Malformed&) {
  return {};
}

}  // namespace stoker::parquet
