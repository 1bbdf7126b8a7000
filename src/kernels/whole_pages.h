#pragma once

#include "kernels/pages/page_indexer.h"
#include "kernels/uploads.h"

// The kernels that take Parquet pages as they are stored.
namespace stoker::gpu {

/// A thread block's task, and where its page was uploaded if it is new.
struct FoundPage {
  STOKER_SHARED FoundPage(const Uploads& uploads, uint32_t index,
                          uint32_t Staged::* kind = &Staged::page_tasks) {
    const Upload& upload = uploads.find(kind, index);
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

/// A thread block's segment or part, of a page that has `SnappyParts`.
struct FoundShare {
  /// It is number `index` of a kind among the uploads'. `found` is a word of shared memory.
  STOKER_SHARED FoundShare(const Team& team, const Uploads& uploads, uint32_t index,
                           uint32_t Staged::* kind, uint32_t PageTask::* first, uint32_t& found) {
    const Upload& upload = uploads.find(kind, index);
    PageTask* const tasks = upload.pages();
    const uint32_t count = upload.staged.new_pages;
    team.share(count, [&](uint32_t i) {
      if (tasks[i].*first <= index && (i + 1 == count || index < tasks[i + 1].*first)) found = i;
    });
    task = &tasks[found];
    number = index - task->*first;
    stored = upload.device + task->stored_at;
    work = upload.work() + task->work_at;
  }

  STOKER_SHARED pages::IndexedPage page() const {
    return pages::IndexedPage::uploaded(task->rows.page, stored, work);
  }
  STOKER_SHARED pages::SnappyParts parts() const {
    return {task->rows.page, stored, page().scratch(), task->finished};
  }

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
      upload = &uploads.find(&Staged::snappy_parts, index);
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

/// Decodes one phase's rows of whole pages, or its whole dictionaries.
struct DecodePageRows {
  static constexpr uint32_t kThreads = 256;
  using Shared = NoSharedMemory;

  // The fewer tasks there are, the more thread blocks share each one's rows.
  Grid grid() const {
    constexpr uint32_t kEnoughBlocks = 2048;
    const uint32_t tasks = uploads.total(kind());
    return {tasks, std::clamp(kEnoughBlocks / (tasks + 1), 4U, 64U)};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    const FoundPage found(uploads, block.x, kind());
    const PageTask& task = found.task;
    const PageSlice& slice = task.rows.slice;
    const bool is_dictionary = task.rows.origin == PageRows::Origin::kDictionary;
    if (task.phase != phase || is_dictionary != of_dictionaries) return;
    const pages::IndexedPage page = found.page();
    const pages::IndexedPage::Head head = page.head();
    if (!head.is_sound)
      return team.once_unsynced([&] { task.report(slice.first_row, FaultKind::kRefusedPage); });
    const WindowColumn column = context.columns[task.column];
    const uint32_t size = slice.result_size();
    uint8_t* const out = is_dictionary ? task.dictionary
                                       : task.window + column.values + uint64_t{task.offset} * size;
    const bool maps_integers = slice.id_size > 0 && !task.rows.page.has_strings;
    if (head.has_nulls) team.once_unsynced([&] { task.window[column.has_nulls] = 1; });
    const bool has_picks = task.pick_words > 0;
    if (!has_picks && !head.has_nulls && !maps_integers && page.has_words(slice)) {
      const auto report = [&](uint32_t row) {
        task.report(slice.first_row + row, FaultKind::kDictionaryIndex);
      };
      const uint32_t shares = pages::IndexedPage::shares(task.rows);
      return team.share_unsynced(shares, block.y, block.grid.y, [&](uint32_t share) {
        size == 4 ? page.copy_words<uint32_t>(head, task.rows, task.dictionary, share, out, report)
                  : page.copy_words<uint64_t>(head, task.rows, task.dictionary, share, out, report);
      });
    }
    const uint32_t count = has_picks ? 64U * task.pick_words : slice.rows;
    team.share_unsynced(count, block.y, block.grid.y, [&](uint32_t row) {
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
        if (maps_integers) bits = id_of_integer(slice, context.ids[task.column], bits);
      } else {
        task.set_null(column, task.offset + place);
      }
      store_sized(out + size_t{place} * size, size, bits);
      if (fault != FaultKind::kNone) task.report(slice.first_row + row, fault);
    });
  }

  Uploads uploads;
  DecodeContext context;
  bool of_dictionaries;
  uint32_t phase;

 private:
  STOKER_SHARED uint32_t Staged::* kind() const {
    return of_dictionaries ? &Staged::dictionary_pages : &Staged::page_tasks;
  }
};

struct KeepPages {
  static constexpr uint32_t kThreads = 512;
  static constexpr uint32_t kBlocksEach = 4;
  using Shared = NoSharedMemory;

  Grid grid() const { return {uploads.total(&Staged::new_pages), kBlocksEach}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    const FoundPage found(uploads, block.x, &Staged::new_pages);
    if (found.task.phase == phase && found.task.rows.origin == PageRows::Origin::kNewToKeep)
      found.page().keep(team, block.y, kBlocksEach, found.task.page_memory);
  }

  Uploads uploads;
  uint32_t phase;
};

}  // namespace stoker::gpu
