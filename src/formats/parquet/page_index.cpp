#include "formats/parquet/page_index.h"

#include <algorithm>

#include "base/portable.h"
#include "formats/parquet/page_table.h"

namespace stoker::parquet {
namespace {

constexpr uint64_t kEntriesApart = 512 * 1024;
constexpr uint64_t kRemoteBytesApart = 128 * kKiB;
/// 4 MiB of marks, for 16 GiB of pages. After that, remote ones are as sparse as local ones.
constexpr size_t kMostCloseMarks = 128 * 1024;
/// 2 MiB of them. An offset index can be read again.
constexpr size_t kMostListPages = 128 * 1024;

}  // namespace

void PageIndex::note(const Chunk& chunk, PageMark mark, bool is_remote) {
  const bool is_close =
      is_remote && mark.entries > 0 && chunk.end - chunk.begin > kRemoteBytesApart;
  const bool is_sparse = mark.entries >= kEntriesApart && chunk.entries > 2 * kEntriesApart;
  if (!is_close && !is_sparse) return;
  const Lock lock(mutex_);
  if (is_close && count_ < kMostCloseMarks) {
    insert(chunk, mark, &PageMark::offset, kRemoteBytesApart);
  } else if (is_sparse) {
    insert(chunk, mark, &PageMark::entries, kEntriesApart);
  }
}

void PageIndex::keep(const Chunk& chunk, PageMark mark) {
  const Lock lock(mutex_);
  insert(chunk, mark, &PageMark::offset, 1);
}

void PageIndex::insert(const Chunk& chunk, PageMark mark, uint64_t PageMark::* measure,
                       uint64_t spacing) {
  std::vector<PageMark>& marks = marks_[&chunk];
  const auto next = std::ranges::upper_bound(marks, mark.offset, {}, &PageMark::offset);
  if (next != marks.begin() && mark.*measure < (*(next - 1)).*measure + spacing) return;
  marks.insert(next, mark);
  ++count_;
}

PageMark PageIndex::before(const Chunk& chunk, uint64_t row) const {
  const Lock lock(mutex_);
  const auto found = marks_.find(&chunk);
  if (found == marks_.end()) return {};
  const auto next = std::ranges::upper_bound(found->second, row, {}, &PageMark::row);
  return next == found->second.begin() ? PageMark{} : *(next - 1);
}

std::optional<PageMark> PageIndex::after(const Chunk& chunk, uint64_t row) const {
  const Lock lock(mutex_);
  const auto found = marks_.find(&chunk);
  if (found == marks_.end()) return std::nullopt;
  const auto next = std::ranges::upper_bound(found->second, row, {}, &PageMark::row);
  return next == found->second.end() ? std::nullopt : std::optional(*next);
}

void PageIndex::keep_lists(const std::vector<Chunk>& chunks, const std::vector<Leaf>& leaves,
                           const std::vector<PageTable>& tables) {
  constexpr size_t kPagesInAnEntry = 4;
  const Lock lock(mutex_);
  if (list_pages_ > kMostListPages) {
    lists_.clear();
    list_pages_ = 0;
  }
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (leaves[i].item_levels.empty() || lists_.contains(&chunks[i])) continue;
    Lists& lists = lists_[&chunks[i]];
    lists.dictionary_pages = tables[i].dictionary_pages;
    lists.starts.reserve(tables[i].pages.size() + 1);
    lists.starts.push_back({0, tables[i].begin});
    for (const PageTable::Page& page : tables[i].pages)
      lists.starts.push_back(
          {lists.starts.back().row + page.rows, lists.starts.back().offset + page.bytes});
    list_pages_ += lists.starts.size() + kPagesInAnEntry;
  }
}

bool PageIndex::has_lists(const Chunk& chunk) const {
  const Lock lock(mutex_);
  return lists_.contains(&chunk);
}

std::optional<ListPage> PageIndex::list_page(const Chunk& chunk, uint64_t row) const {
  const Lock lock(mutex_);
  const auto found = lists_.find(&chunk);
  if (found == lists_.end()) return std::nullopt;
  const auto& [starts, dictionary_pages] = found->second;
  const auto next = std::ranges::upper_bound(starts, row, {}, &ListStart::row);
  if (next == starts.end()) return std::nullopt;
  const auto page = next - 1;
  return ListPage{{page->row, next->row},
                  {page->offset, next->offset},
                  starts.back().offset,
                  static_cast<uint64_t>(page - starts.begin()) >= dictionary_pages};
}

void PageIndex::distrust_lists(const Chunk& chunk) {
  const Lock lock(mutex_);
  lists_[&chunk] = {};
}

}  // namespace stoker::parquet
