#pragma once

#include "kernels/piece_values.h"
#include "kernels/uploads.h"

namespace stoker::gpu {

/// Decodes one wave's pieces of rows, or of dictionaries. A block takes a piece, and a thread a row
/// or entry.
struct DecodePieces {
  static constexpr uint32_t kThreads = 256;
#if __CUDA_ARCH__ >= 900  // On older GPUs, a fourth block would make registers spill.
  static constexpr uint32_t kResidentBlocks = 4;
#else
  static constexpr uint32_t kResidentBlocks = 3;
#endif

  struct Shared {
    ScanMemory<kThreads> scan;
    /// For a piece of lists, the rows that begin before each word of its `row_starts`.
    uint32_t rows_before[ListPiece::kMostWords];
  };

  Grid grid() const { return {uploads.total(kind())}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    const DecodeTask task = find_task(team, block.x);
    if (task.wave != wave) return;
    const Piece& piece = task.piece;
    const WindowColumn& column = context.columns[task.column];
    if (piece.coding == Coding::kItems) return copy_items(team, task, column);
    const IdTable& ids = context.ids[task.column];
    const bool has_lists = task.lists.row_starts != nullptr;
    const bool has_nulls = piece.count < piece.rows;
    if (has_lists) count_rows(team, task, shared);
    if (has_nulls && !has_lists) team.once_unsynced([&] { task.window[column.has_nulls] = 1; });
    uint8_t* const out = destination(task, column);

    uint32_t defined_before = 0;
    uint64_t delta_sum = piece.start;
    for (uint32_t first = 0; first < piece.rows; first += kThreads) {
      PerLane<uint32_t, kThreads> levels;
      // How many values there are from `first` up to the lane's row, and what their deltas sum to.
      PerLane<uint32_t, kThreads> counts;
      PerLane<uint64_t, kThreads> deltas;
      team.each_unsynced([&](uint32_t lane) {
        levels[lane] = first + lane < piece.rows ? level_at(piece, first + lane) : UINT32_MAX;
        counts[lane] = has_nulls ? (levels[lane] == piece.defined_level ? 1 : 0) : lane + 1;
        deltas[lane] = 0;
      });
      const uint32_t first_index = defined_before;
      defined_before += has_nulls ? team.scan(counts, shared.scan) : kThreads;
      const uint64_t first_sum = delta_sum;
      if (piece.coding == Coding::kDelta) {
        team.each_unsynced([&](uint32_t lane) {
          if (levels[lane] == piece.defined_level)
            deltas[lane] = unpack_at(piece.values, first_index + counts[lane] - 1);
        });
        delta_sum += team.scan(deltas, shared.scan);
      }

      team.each_unsynced([&](uint32_t lane) {
        const uint32_t row = first + lane;
        if (row >= piece.rows) return;
        const bool defined = levels[lane] == piece.defined_level;
        const uint32_t index = first_index + counts[lane] - 1;
        uint64_t bits = 0;
        FaultKind fault = FaultKind::kNone;
        if (piece.coding == Coding::kDelta) {
          bits = from_integer(piece.format, first_sum + deltas[lane]);
        } else if (defined && piece.coding != Coding::kStrings) {
          bits = value_at(piece, task.dictionary, index, fault);
        }
        if (defined && piece.id_size > 0) bits = id_at(piece, ids, index, bits);
        store_sized(out + size_t{row} * piece.result_size(), piece.result_size(), bits);

        uint64_t in_dataset = piece.first_row + (task.is_dictionary ? 0 : row);
        if (has_lists) {
          const uint32_t begun = shared.rows_before[row / 32] +
                                 count_ones(task.lists.row_starts[row / 32] << (31 - row % 32));
          place_entry(task, row, levels[lane], begun, fault);
          in_dataset = piece.first_row + begun - 1;
        } else if (!defined) {
          task.window[column.nulls + task.offset + row] = 1;
        }
        if (fault != FaultKind::kNone) task.report(in_dataset, fault);
      });
    }
  }

  Uploads uploads;
  DecodeContext context;
  bool of_dictionaries;
  uint32_t wave;

 private:
  STOKER_SHARED uint32_t Staged::* kind() const {
    return of_dictionaries ? &Staged::dictionary_tasks : &Staged::row_tasks;
  }

  /// Task number `index` of its kind, pointing into the device's copy of its staging buffer.
  STOKER_SHARED DecodeTask find_task(const Team& team, uint32_t index) const {
    const Upload* const upload = &uploads.find(kind(), index);
    const Staged& staged = upload->staged;
    DecodeTask task = (of_dictionaries ? upload->dictionaries() : upload->rows())[index];
    const auto relocate = [&]<class T>(const T*& pointer) {
      if (pointer == nullptr) return;
      pointer = reinterpret_cast<const T*>(
          upload->device + (reinterpret_cast<const uint8_t*>(pointer) - staged.pinned));
    };
    relocate(task.piece.values.bytes);
    relocate(task.piece.values.runs);
    relocate(task.piece.levels.bytes);
    relocate(task.piece.levels.runs);
    relocate(task.lists.row_starts);
    if (task.piece.blocks == nullptr) return task;
    task.piece.values.bytes = upload->work() + task.piece.start;
    team.once_unsynced([&] {
      for (uint32_t block = task.first_block; block < task.end_block; ++block) {
        if (upload->blocks()[block].is_refused)
          task.report(task.piece.first_row, FaultKind::kRefusedPage);
      }
    });
    return task;
  }

  STOKER_SHARED void copy_items(const Team& team, const DecodeTask& task,
                                const WindowColumn& column) const {
    const Encoded& items = task.piece.values;
    uint8_t* const out = task.window + task.lists.start;
    const uint32_t whole =
        task.lists.start % sizeof(Granule) == 0 ? items.byte_count / sizeof(Granule) : 0;
    team.share_unsynced(whole, 0, 1, [&](uint64_t i) {
      store(out + i * sizeof(Granule), load<Granule>(items.bytes + i * sizeof(Granule)));
    });
    const uint32_t done = whole * sizeof(Granule);
    team.share_unsynced(items.byte_count - done, 0, 1,
                        [&](uint32_t i) { out[done + i] = items.bytes[done + i]; });
    const Encoded& nulls = task.piece.levels;
    team.share_unsynced(nulls.byte_count, 0, 1, [&](uint32_t i) {
      task.window[NullItems{context.heap}.word_of(task.lists.start) + i] = nulls.bytes[i];
      if (i == 0) task.window[column.has_null_items] = 1;
    });
  }

  STOKER_SHARED static void count_rows(const Team& team, const DecodeTask& task, Shared& shared) {
    static_assert(ListPiece::kMostWords <= kThreads);
    const uint32_t words = task.piece.rows / 32 + 1;
    PerLane<uint32_t, kThreads> before;
    team.each_unsynced([&](uint32_t lane) {
      before[lane] = lane > 0 && lane < words ? count_ones(task.lists.row_starts[lane - 1]) : 0;
    });
    team.scan(before, shared.scan);
    team.each_unsynced([&](uint32_t lane) {
      if (lane < words) shared.rows_before[lane] = before[lane];
    });
    team.sync();
  }

  /// Does for an entry of lists all but write its value. `begun` counts the rows up to its own.
  STOKER_SHARED void place_entry(const DecodeTask& task, uint32_t entry, uint32_t level,
                                 uint32_t begun, FaultKind& fault) const {
    const ListPiece& lists = task.lists;
    const WindowColumn& column = context.columns[task.column];
    const uint32_t size = task.piece.result_size();
    if (lists.is_stray(entry, level)) fault = FaultKind::kStrayEntry;
    if (level >= lists.item_level && level != task.piece.defined_level) {
      NullItems{context.heap}.add(task.window, lists.start + uint64_t{entry} * size);
      task.window[column.has_null_items] = 1;
    }
    if (!lists.begins_row(entry) || begun > lists.whole_rows) return;
    const uint64_t row = task.offset + begun - 1;
    store(task.window + column.values + 8 * row, lists.span_at(entry, level, size).pack());
    if (lists.is_null_list(level))
      task.window[column.has_nulls] = task.window[column.nulls + row] = 1;
  }

  STOKER_SHARED static uint8_t* destination(const DecodeTask& task, const WindowColumn& column) {
    if (task.lists.row_starts != nullptr) return task.window + task.lists.start;
    return (task.is_dictionary ? task.dictionary : task.window + column.values) +
           uint64_t{task.offset} * task.piece.result_size();
  }
};

}  // namespace stoker::gpu
