#pragma once

#include "kernels/pages/page_indexer.h"
#include "kernels/uploads.h"

// The kernels that take Parquet pages as they are stored.
namespace stoker::gpu {

/// A thread block's task, and where its page was uploaded if it is new.
struct FoundPage {
  STOKER_SHARED FoundPage(const Uploads& uploads, uint32_t index) {
    const Upload& upload = uploads.find(&Staged::page_tasks, index);
    task = upload.pages()[index];
    stored = upload.device + task.stored_at;
    work = upload.work() + task.work_at;
    picks = upload.picks(task);
  }

  STOKER_SHARED bool is_new() const { return task.rows.origin != PageRows::Origin::kKept; }

  STOKER_SHARED pages::IndexedPage page() const {
    return is_new() ? pages::IndexedPage::uploaded(task.rows.page, stored, work)
                    : pages::IndexedPage::kept(task.rows.page, task.page_memory);
  }

  PageTask task;
  uint8_t* stored;
  uint8_t* work;
  const PickWord* picks;
};

/// The first `snappy_blocks` thread blocks decompress the uploads' `SnappyBlocks` instead.
struct IndexPages {
  static constexpr uint32_t kThreads = pages::kThreads;
  static constexpr uint32_t kResidentBlocks = 1;
  using Shared = pages::PageIndexer::Memory;

  Grid grid() const { return {snappy_blocks + uploads.total(&Staged::page_tasks)}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    if (block.x < snappy_blocks) return inflate_block(team, block.x, shared);
    const FoundPage found(uploads, block.x - snappy_blocks);
    if (found.is_new())
      pages::PageIndexer(found.task.rows.page, found.stored, found.work, shared).run();
  }

  Uploads uploads;
  uint32_t snappy_blocks = uploads.total(&Staged::block_tasks);

 private:
  STOKER_SHARED void inflate_block(const Team& team, uint32_t index,
                                   pages::Inflater::Memory& memory) const {
    const Upload& upload = uploads.find(&Staged::block_tasks, index);
    BlockTask& task = upload.blocks()[index];
    pages::Inflater inflater(upload.device + task.stored_at, task.block.begin, task.block.end,
                             upload.work() + task.work_at, task.block.size, memory);
    if (!inflater.run()) team.once_unsynced([&] { task.is_refused = true; });
  }
};

struct DecodePageRows {
  static constexpr uint32_t kThreads = 256;
  /// The thread blocks that share a task's rows.
  static constexpr uint32_t kBlocksEach = 8;
  using Shared = NoSharedMemory;

  Grid grid() const { return {uploads.total(&Staged::page_tasks), kBlocksEach}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    const FoundPage found(uploads, block.x);
    const PageTask& task = found.task;
    if (task.phase != phase) return;
    const PageSlice& slice = task.rows.slice;
    const pages::IndexedPage page = found.page();
    const pages::IndexedPage::Head head = page.head();
    if (!head.is_sound)
      return team.once_unsynced([&] { task.report(slice.first_row, FaultKind::kRefusedPage); });
    const WindowColumn column = context.columns[task.column];
    const uint32_t size = slice.result_size();
    uint8_t* const out = task.window + column.values + uint64_t{task.offset} * size;
    if (head.has_nulls) team.once_unsynced([&] { task.window[column.has_nulls] = 1; });
    const bool has_picks = task.pick_words > 0;
    const uint32_t count = has_picks ? 64U * task.pick_words : slice.rows;
    team.share_unsynced(count, block.y, kBlocksEach, [&](uint32_t row) {
      uint32_t place = row;
      if (has_picks) {
        const PickWord word = found.picks[row / 64];
        if (!find_place(word, row % 64, place)) return;
        row = word.first + row % 64;
      }
      uint32_t index = task.rows.first + row;
      uint64_t bits = 0;
      FaultKind fault = FaultKind::kNone;
      if (page.find_value(head, index)) {
        bits = page.value_at(head, slice, task.dictionary, index, fault);
        if (slice.id_size > 0) bits = id_of_integer(slice, context.ids[task.column], bits);
      } else {
        task.window[column.nulls + task.offset + place] = 1;
      }
      store_sized(out + size_t{place} * size, size, bits);
      if (fault != FaultKind::kNone) task.report(slice.first_row + row, fault);
    });
  }

  Uploads uploads;
  DecodeContext context;
  uint32_t phase;
};

struct KeepPages {
  static constexpr uint32_t kThreads = 512;
  using Shared = NoSharedMemory;

  Grid grid() const { return {uploads.total(&Staged::page_tasks)}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    const FoundPage found(uploads, block.x);
    if (found.task.phase == phase && found.task.rows.origin == PageRows::Origin::kNewToKeep)
      found.page().keep(team, found.task.page_memory);
  }

  Uploads uploads;
  uint32_t phase;
};

}  // namespace stoker::gpu
