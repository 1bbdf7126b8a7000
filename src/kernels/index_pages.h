#pragma once

#include "kernels/pages/page_indexer.h"
#include "kernels/uploads.h"

// The kernels that decompress Snappy, and index new pages.
namespace stoker::gpu {

/// A thread block's segment or part, of a page that has `SnappyParts`.
struct FoundShare {
  /// It is number `index` of a kind among the uploads'. `found` is a word of shared memory.
  STOKER_SHARED FoundShare(const Team& team, const Uploads& uploads, uint32_t index,
                           uint32_t Staged::* kind, uint32_t PageTask::* first, uint32_t& found) {
    upload = &uploads.find(kind, index);
    PageTask* const tasks = upload->pages();
    const uint32_t count = upload->staged.new_pages;
    team.share(count, [&](uint32_t i) {
      if (tasks[i].*first <= index && (i + 1 == count || index < tasks[i + 1].*first)) found = i;
    });
    task = &tasks[found];
    number = index - task->*first;
    stored = upload->device + task->stored_at;
    work = upload->work() + task->work_at;
  }

  STOKER_SHARED pages::IndexedPage page() const {
    return pages::IndexedPage::uploaded(task->rows.page, stored, work);
  }
  STOKER_SHARED pages::SnappyParts parts() const {
    return {task->rows.page, stored, page().scratch(), task->finished};
  }

  const Upload* upload;
  PageTask* task;
  uint32_t number;
  uint8_t* stored;
  uint8_t* work;
};

/// The first stage of `SnappyParts`.
struct MeasureSnappySegments {
  static constexpr uint32_t kThreads = pages::kThreads;
  static constexpr uint32_t kResidentBlocks = 1;
  struct Shared {
    pages::ChainMemory chain;
    uint32_t found;
  };

  Grid grid() const { return {uploads.total(&Staged::snappy_segments)}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    const FoundShare share(team, uploads, block.x, &Staged::snappy_segments,
                           &PageTask::first_segment, shared.found);
    share.parts().measure(share.number, shared.chain);
  }

  Uploads uploads;
};

/// Decompresses all that is in Snappy, and indexes the new pages. A thread block takes one of the
/// uploads' `SnappyBlocks`, a part of a page, or a page that has no parts. The one that finishes a
/// page's last part indexes it.
struct IndexPages {
  static constexpr uint32_t kThreads = pages::kThreads;
  static constexpr uint32_t kResidentBlocks = 1;
  struct Shared {
    pages::PageIndexer::Memory memory;
    uint32_t found;
  };

  Grid grid() const { return {blocks + parts + uploads.total(&Staged::new_pages)}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    if (block.x < blocks) return inflate_block(team, block.x, shared.memory);
    const PageTask* task = nullptr;
    const Upload* upload = nullptr;
    uint32_t index = block.x - blocks;
    if (index < parts) {
      const FoundShare share(team, uploads, index, &Staged::snappy_parts, &PageTask::first_part,
                             shared.found);
      const pages::IndexedPage page = share.page();
      if (!share.parts().write(share.number, page.content(), shared.memory, page.head().is_sound))
        return;
      upload = share.upload;
      task = share.task;
    } else {
      index -= parts;
      upload = &uploads.find(&Staged::new_pages, index);
      task = &upload->pages()[index];
      if (pages::SnappyParts::parts(task->rows.page) > 0) return;
    }
    pages::PageIndexer(task->rows.page, upload->device + task->stored_at,
                       upload->work() + task->work_at, shared.memory)
        .run(ids[task->column]);
  }

  Uploads uploads;
  /// One for each column.
  const IdTable* ids;
  uint32_t blocks = uploads.total(&Staged::block_tasks);
  uint32_t parts = uploads.total(&Staged::snappy_parts);

 private:
  STOKER_SHARED void inflate_block(const Team& team, uint32_t index,
                                   pages::SnappyMemory& memory) const {
    const Upload& upload = uploads.find(&Staged::block_tasks, index);
    BlockTask& task = upload.blocks()[index];
    if (!pages::inflate_snappy(upload.device + task.stored_at, task.block.begin, task.block.end,
                               upload.work() + task.work_at, task.block.size, memory))
      team.once_unsynced([&] { task.is_refused = true; });
  }
};

}  // namespace stoker::gpu
