#pragma once

#include "base/picks.h"
#include "column/offset_length.h"
#include "features/id_table.h"
#include "formats/snappy_blocks.h"
#include "kernels/atomics.h"
#include "kernels/kernel.h"
#include "kernels/phases.h"

namespace stoker::gpu {

/// Where on the device rows, or entries of a dictionary, go.
struct Destination {
  /// `row` is the dataset's.
  STOKER_SHARED void report(uint64_t row, FaultKind kind) const {
    atomic_max(*reinterpret_cast<FaultWord*>(window), Fault{row, column, kind}.pack());
  }

  STOKER_SHARED void set_null(const WindowColumn& place, uint64_t row) const {
    uint8_t* const flags = window + place.nulls;
    if (place.null_shift == 0) {
      flags[row] = 1;
    } else {
      Team::set_bit(reinterpret_cast<uint32_t*>(flags) + row / 32, row % 32);
    }
  }

  uint8_t* dictionary;
  uint8_t* window;
  uint32_t column;
  /// Of the first row in the window, or the first entry in the dictionary.
  uint32_t offset;
  uint8_t phase;
  /// If not 0, only the rows that so many words choose are written, one after another. They lie at
  /// `picks_at` in the staging buffer, and are as `SlicePicks::for_each_word` gives them.
  uint16_t pick_words = 0;
  uint32_t picks_at = 0;
};

/// Whether a word chooses the row of its `bit`. If so, `place` is its number among the chosen.
STOKER_SHARED bool find_place(const PickWord& word, uint32_t bit, uint32_t& place) {
  const uint64_t up_to_it = word.bits << (63 - bit);
  place = word.before - 1 + count_ones(static_cast<uint32_t>(up_to_it)) +
          count_ones(static_cast<uint32_t>(up_to_it >> 32));
  return up_to_it >> 63 != 0;
}

/// A page slice whose bytes lie in a staging buffer. If it has `blocks`, its `start` is in the work
/// memory that follows that.
struct DecodeTask : Destination {
  PageSlice slice;
  /// Its `row_starts` are null unless the page slice is of lists.
  ListSlice lists;
  bool is_dictionary;
  /// Which of the upload's blocks hold its values.
  uint16_t first_block = 0;
  uint16_t end_block = 0;
};

struct PageTask : Destination {
  PageRows rows;
  uint8_t* page_memory;
  /// A new page's places in its staging buffer, and in the work memory that follows that.
  uint32_t stored_at = 0;
  uint32_t work_at = 0;
  /// For its `SnappyParts`: the numbers of its first among the staging buffer's, and their counter.
  uint32_t first_segment = 0;
  uint32_t first_part = 0;
  AtomicWord finished = 0;
};

struct alignas(8) BlockTask {
  SnappyBlocks::Block block;
  uint32_t stored_at;
  uint32_t work_at;
  /// The GPU sets it, in its own copy.
  bool is_refused = false;
};

/// A staging buffer that is ready to upload. It starts with a word that is `kCopied` once the GPU
/// has read it, and ends in its tasks: of blocks, of pages, of dictionaries, and of rows.
struct Staged {
  static constexpr uint64_t kCopied = 0x0101010101010101;

  STOKER_SHARED uint64_t work_offset() const { return round_up(bytes, 256); }
  uint64_t device_bytes() const { return work_offset() + round_up(work_bytes, 256); }

  uint8_t* pinned;
  uint32_t bytes;
  uint32_t work_bytes;
  uint32_t block_tasks;
  /// The first of these are new, and the first of those are dictionaries.
  uint32_t page_tasks;
  uint32_t new_pages;
  uint32_t dictionary_pages;
  uint32_t dictionary_tasks;
  uint32_t row_tasks;
  /// The most that a new page in Zstandard needs.
  uint32_t zstd_teams;
  /// Of all the new pages.
  uint32_t snappy_segments;
  uint32_t snappy_parts;
  uint32_t gzip_pages;
  /// Its rows all go to this.
  uint32_t window;
  PhaseSet phases;
  /// The number of an upload that must be in an earlier launch.
  uint64_t follows;
};

struct Upload {
  STOKER_SHARED const DecodeTask* rows() const {
    return reinterpret_cast<const DecodeTask*>(device + staged.bytes) - staged.row_tasks;
  }
  STOKER_SHARED const DecodeTask* dictionaries() const { return rows() - staged.dictionary_tasks; }
  STOKER_SHARED PageTask* pages() const {
    return reinterpret_cast<PageTask*>(const_cast<DecodeTask*>(dictionaries())) - staged.page_tasks;
  }
  STOKER_SHARED BlockTask* blocks() const {
    return reinterpret_cast<BlockTask*>(pages()) - staged.block_tasks;
  }
  STOKER_SHARED const PickWord* picks(const Destination& task) const {
    return reinterpret_cast<const PickWord*>(device + task.picks_at);
  }
  STOKER_SHARED uint8_t* work() const { return device + staged.work_offset(); }

  Staged staged;
  uint8_t* device;
};

/// What one launch takes.
struct Uploads {
  static constexpr uint32_t kMost = 40;

  /// The upload that has task number `index` of a kind, which becomes its number there.
  STOKER_SHARED const Upload& find(uint32_t Staged::* kind, uint32_t& index) const {
    const Upload* upload = items;
    while (index >= upload->staged.*kind) index -= (upload++)->staged.*kind;
    return *upload;
  }

  uint32_t total(uint32_t Staged::* kind) const {
    uint32_t tasks = 0;
    for (uint32_t i = 0; i < count; ++i) tasks += items[i].staged.*kind;
    return tasks;
  }

  Upload items[kMost];
  uint32_t count = 0;
};
static_assert(sizeof(Uploads) <= 3584, "all of a kernel's arguments must fit in 4 KiB");

/// What decoding needs beside its tasks. There is an entry for each column.
struct DecodeContext {
  const WindowColumn* columns;
  const IdTable* ids;
  ChildBufferLayout child_buffer;
};

}  // namespace stoker::gpu
