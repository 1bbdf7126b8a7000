#pragma once

#include "formats/slice_picks.h"
#include "kernels/slice_values.h"
#include "kernels/uploads.h"

namespace stoker::gpu {

/// Decodes one phase's page slices of rows, or of dictionaries. A block takes a slice, and a thread
/// a row or entry. Those with picks have a kernel of their own, or registers would spill.
template <bool kHasPicks>
struct DecodeSlices {
  static constexpr uint32_t kThreads = 256;
#if __CUDA_ARCH__ >= 900  // On older GPUs, a fourth block would make registers spill.
  static constexpr uint32_t kResidentBlocks = 4;
#else
  static constexpr uint32_t kResidentBlocks = 3;
#endif

  struct Shared {
    ScanMemory<kThreads> scan;
    /// For a page slice of lists, the rows that begin before each word of its `row_starts`.
    uint32_t rows_before[ListSlice::kMostWords];
    /// A copy of the task's.
    PickWord picks[kHasPicks ? SlicePicks::most_words(kSliceRows) : 1];
  };

  Grid grid() const { return {uploads.total(kind())}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    const DecodeTask task = find_task(team, block.x, shared);
    if (task.phase != phase || (task.pick_words > 0) != kHasPicks) return;
    const PageSlice& slice = task.slice;
    const WindowColumn& column = context.columns[task.column];
    if (!kHasPicks && slice.coding == Coding::kItems) return copy_items(team, task, column);
    const IdTable& ids = context.ids[task.column];
    const bool has_lists = !kHasPicks && task.lists.row_starts != nullptr;
    const bool has_nulls = slice.count < slice.rows;
    if (has_lists) count_rows(team, task, shared);
    if (kHasPicks) team.sync();
    if (has_nulls && !has_lists) team.once_unsynced([&] { task.window[column.has_nulls] = 1; });
    uint8_t* const out = destination(task, column);

    uint32_t defined_before = 0;
    uint64_t delta_sum = slice.start;
    for (uint32_t first = 0; first < slice.rows; first += kThreads) {
      PerThread<uint32_t, kThreads> levels;
      // How many values there are from `first` up to the thread's row, and what their deltas sum
      // to.
      PerThread<uint32_t, kThreads> counts;
      PerThread<uint64_t, kThreads> deltas;
      team.each_unsynced([&](uint32_t thread) {
        levels[thread] = first + thread < slice.rows ? level_at(slice, first + thread) : UINT32_MAX;
        counts[thread] = has_nulls ? (levels[thread] == slice.defined_level ? 1 : 0) : thread + 1;
        deltas[thread] = 0;
      });
      const uint32_t first_index = defined_before;
      defined_before += has_nulls ? team.scan(counts, shared.scan) : kThreads;
      const uint64_t first_sum = delta_sum;
      if (slice.coding == Coding::kDelta) {
        team.each_unsynced([&](uint32_t thread) {
          if (levels[thread] == slice.defined_level)
            deltas[thread] = unpack_at(slice.values, first_index + counts[thread] - 1);
        });
        delta_sum += team.scan(deltas, shared.scan);
      }

      team.each_unsynced([&](uint32_t thread) {
        const uint32_t row = first + thread;
        if (row >= slice.rows) return;
        uint32_t place = row;
        if (kHasPicks && !is_chosen(shared.picks, task.pick_words, row, place)) return;
        const bool defined = levels[thread] == slice.defined_level;
        const uint32_t index = first_index + counts[thread] - 1;
        uint64_t bits = 0;
        FaultKind fault = FaultKind::kNone;
        if (slice.coding == Coding::kDelta) {
          bits = from_integer(slice.format, first_sum + deltas[thread]);
        } else if (defined && slice.coding != Coding::kStrings) {
          bits = value_at(slice, task.dictionary, index, fault);
        }
        if (defined && slice.id_size > 0) bits = id_at(slice, ids, index, bits);
        store_sized(out + size_t{place} * slice.result_size(), slice.result_size(), bits);

        uint64_t in_dataset = slice.first_row + (task.is_dictionary ? 0 : row);
        if (has_lists) {
          const uint32_t begun = shared.rows_before[row / 32] +
                                 count_ones(task.lists.row_starts[row / 32] << (31 - row % 32));
          place_entry(task, row, levels[thread], begun, fault);
          in_dataset = slice.first_row + begun - 1;
        } else if (!defined) {
          task.set_null(column, task.offset + place);
        }
        if (fault != FaultKind::kNone) task.report(in_dataset, fault);
      });
    }
  }

  Uploads uploads;
  DecodeContext context;
  bool of_dictionaries;
  uint32_t phase;

 private:
  STOKER_SHARED uint32_t Staged::* kind() const {
    return of_dictionaries ? &Staged::dictionary_tasks : &Staged::row_tasks;
  }

  /// Task number `index` of its kind, pointing into the device's copy of its staging buffer. Its
  /// picks are in `shared` after the next barrier.
  STOKER_SHARED DecodeTask find_task(const Team& team, uint32_t index, Shared& shared) const {
    const Upload* const upload = &uploads.find(kind(), index);
    const Staged& staged = upload->staged;
    DecodeTask task = (of_dictionaries ? upload->dictionaries() : upload->rows())[index];
    const auto relocate = [&]<class T>(const T*& pointer) {
      if (pointer == nullptr) return;
      pointer = reinterpret_cast<const T*>(
          upload->device + (reinterpret_cast<const uint8_t*>(pointer) - staged.pinned));
    };
    relocate(task.slice.values.bytes);
    relocate(task.slice.values.runs);
    relocate(task.slice.levels.bytes);
    relocate(task.slice.levels.runs);
    relocate(task.lists.row_starts);
    team.share_unsynced(kHasPicks ? task.pick_words : 0U, 0, 1,
                        [&](uint32_t i) { shared.picks[i] = upload->picks(task)[i]; });
    if (task.slice.blocks == nullptr) return task;
    task.slice.values.bytes = upload->work() + task.slice.start;
    team.once_unsynced([&] {
      for (uint32_t block = task.first_block; block < task.end_block; ++block) {
        if (upload->blocks()[block].is_refused)
          task.report(task.slice.first_row, FaultKind::kRefusedPage);
      }
    });
    return task;
  }

  /// If so, `place` is the row's number among the chosen.
  STOKER_SHARED static bool is_chosen(const PickWord* word, uint32_t words, uint32_t row,
                                      uint32_t& place) {
    while (words > 1) {
      const uint32_t half = words / 2;
      if (word[half].first <= row) word += half;
      words -= half;
    }
    return row - word->first < 64 && find_place(*word, row - word->first, place);
  }

  STOKER_SHARED void copy_items(const Team& team, const DecodeTask& task,
                                const WindowColumn& column) const {
    const Encoded& items = task.slice.values;
    uint8_t* const out = task.window + task.lists.start;
    const uint32_t whole =
        task.lists.start % sizeof(Granule) == 0 ? items.byte_count / sizeof(Granule) : 0;
    team.share_unsynced(whole, 0, 1, [&](uint64_t i) {
      store(out + i * sizeof(Granule), load<Granule>(items.bytes + i * sizeof(Granule)));
    });
    const uint32_t done = whole * sizeof(Granule);
    team.share_unsynced(items.byte_count - done, 0, 1,
                        [&](uint32_t i) { out[done + i] = items.bytes[done + i]; });
    const Encoded& nulls = task.slice.levels;
    team.share_unsynced(nulls.byte_count, 0, 1, [&](uint32_t i) {
      task.window[NullItems{context.child_buffer}.word_of(task.lists.start) + i] = nulls.bytes[i];
      if (i == 0) task.window[column.has_null_items] = 1;
    });
  }

  STOKER_SHARED static void count_rows(const Team& team, const DecodeTask& task, Shared& shared) {
    static_assert(ListSlice::kMostWords <= kThreads);
    const uint32_t words = task.slice.rows / 32 + 1;
    PerThread<uint32_t, kThreads> before;
    team.each_unsynced([&](uint32_t thread) {
      before[thread] =
          thread > 0 && thread < words ? count_ones(task.lists.row_starts[thread - 1]) : 0;
    });
    team.scan(before, shared.scan);
    team.each_unsynced([&](uint32_t thread) {
      if (thread < words) shared.rows_before[thread] = before[thread];
    });
    team.sync();
  }

  /// Does for an entry of lists all but write its value. `begun` counts the rows up to its own.
  STOKER_SHARED void place_entry(const DecodeTask& task, uint32_t entry, uint32_t level,
                                 uint32_t begun, FaultKind& fault) const {
    const ListSlice& lists = task.lists;
    const WindowColumn& column = context.columns[task.column];
    const uint32_t size = task.slice.result_size();
    if (lists.is_stray(entry, level)) fault = FaultKind::kStrayEntry;
    if (level >= lists.item_level && level != task.slice.defined_level) {
      NullItems{context.child_buffer}.add(task.window, lists.start + uint64_t{entry} * size);
      task.window[column.has_null_items] = 1;
    }
    if (!lists.begins_row(entry) || begun > lists.whole_rows) return;
    const uint64_t row = task.offset + begun - 1;
    store(task.window + column.values + 8 * row, lists.offset_length_at(entry, level, size).pack());
    if (!lists.is_null_list(level)) return;
    task.window[column.has_nulls] = 1;
    task.set_null(column, row);
  }

  STOKER_SHARED static uint8_t* destination(const DecodeTask& task, const WindowColumn& column) {
    if (task.lists.row_starts != nullptr) return task.window + task.lists.start;
    return (task.is_dictionary ? task.dictionary : task.window + column.values) +
           uint64_t{task.offset} * task.slice.result_size();
  }
};

}  // namespace stoker::gpu
