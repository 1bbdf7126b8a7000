#pragma once

#include <algorithm>

#include "kernels/batch_buffer_state.h"
#include "kernels/kernel.h"
#include "plan/row_shuffle.h"

// What is done to a window that outlasts an epoch.
namespace stoker::gpu {

/// Writes those indices of a `RowShuffle` whose rows lie in some of its runs.
struct ShuffleRows {
  static constexpr uint32_t kThreads = 256;
  static constexpr uint32_t kMostRuns = 128;
  using Shared = NoSharedMemory;

  Grid grid() const {
    constexpr uint32_t kMostBlocks = 1024;
    return {std::min(blocks_for(rows, kThreads), kMostBlocks)};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    team.share_unsynced(rows, block.x, block.grid.x, [&](uint32_t i) {
      const uint32_t number = permutation(i);
      if (number >= runs[0].number && number < end) indices[i] = row_in_runs(runs, count, number);
    });
  }

  uint32_t* indices;
  uint32_t rows;
  Permutation permutation;
  /// The number at which the runs end.
  uint32_t end;
  uint32_t count;
  ShuffledRun runs[kMostRuns]{};
};

/// Interleaves a window, as `WindowColumn` describes.
struct InterleaveColumns {
  static constexpr uint32_t kThreads = 256;
  using Shared = NoSharedMemory;

  Grid grid() const { return {blocks_for(rows, kThreads)}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    team.each_unsynced([&](uint32_t thread) {
      const uint64_t row = uint64_t{block.x} * kThreads + thread;
      for (uint32_t i = 0; i < column_count; ++i) {
        const WindowColumn& column = columns[i];
        // Each pair has one side with a positive turn. The other has the lower row.
        const int64_t turn = column.turn(row);
        if (turn <= 0 || row - static_cast<uint64_t>(turn) >= rows) continue;
        swap(column.value_at(row, 0), column.value_at(row, turn), column.size);
      }
    });
  }

  uint8_t* window;
  const WindowColumn* columns;
  uint32_t column_count;
  uint32_t rows;

 private:
  STOKER_SHARED void swap(uint64_t one, uint64_t other, uint32_t size) const {
    const uint64_t bits = load_sized(window + one, size);
    store_sized(window + one, size, load_sized(window + other, size));
    store_sized(window + other, size, bits);
  }
};

}  // namespace stoker::gpu
