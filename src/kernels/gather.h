#pragma once

#include <algorithm>

#include "base/random.h"
#include "kernels/batch_buffer_state.h"
#include "kernels/kernel.h"

namespace stoker::gpu {

/// Empties a window, and makes a permutation its vector of row indices.
struct OpenWindow {
  static constexpr uint32_t kThreads = 256;
  using Shared = NoSharedMemory;

  Grid grid() const {
    constexpr uint32_t kMostBlocks = 1024;
    return {std::min(blocks_for(std::max<uint64_t>(rows, flag_granules), kThreads), kMostBlocks)};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    team.share_unsynced(flag_granules, block.x, block.grid.x,
                        [&](uint64_t i) { store(window + i * sizeof(Granule), Granule{}); });
    team.share_unsynced(rows, block.x, block.grid.x,
                        [&](uint32_t i) { indices[i] = permutation(i); });
  }

  uint8_t* window;
  uint64_t flag_granules;
  uint32_t* indices;
  /// None for the identity.
  uint32_t rows;
  Permutation permutation;
};

/// Takes a job's rows for the dense tensors. A block takes a tile of rows of a tensor, or a band of
/// a wide one, and consecutive threads write consecutive values. Where it can, a batch buffer's
/// last gather reports it, which saves a launch.
struct GatherRows {
  static constexpr uint32_t kThreads = 256;
  static constexpr uint32_t kResidentBlocks = 5;
  static constexpr uint32_t kMostTileRows = 128;

  struct Shared {
    uint32_t sources[kMostTileRows];
    uint32_t batches[kMostTileRows];
    uint32_t batch_rows[kMostTileRows];
  };

  Grid grid() const {
    constexpr uint32_t kMostTensorsAcross = 64;
    constexpr uint32_t kMostBands = 64;
    // A band is about 256 bytes of each row.
    const uint64_t row_bytes = program.gathered_row_bytes / program.tensor_count;
    const uint32_t across = std::min(program.tensor_count, kMostTensorsAcross);
    // A small batch buffer gets thinner ones, down to 32 bytes, so that the GPU is still filled.
    constexpr uint64_t kEnoughBlocks = 1024;
    const uint64_t wanted =
        divide_up(kEnoughBlocks, divide_up(job.buffer_rows, tile_rows) * across);
    const uint64_t bands = std::clamp(wanted, row_bytes / 256, divide_up(row_bytes, 32));
    return {blocks_for(job.rows, tile_rows), across,
            static_cast<uint32_t>(std::clamp<uint64_t>(bands, 1, kMostBands))};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    const uint32_t first = block.x * tile_rows;
    const uint32_t rows = std::min(tile_rows, job.rows - first);
    team.each_unsynced([&](uint32_t thread) {
      if (thread >= rows) return;
      const uint32_t row = first + thread;
      shared.sources[thread] = row_at(indices, job.entry(row));
      shared.batches[thread] = (job.buffer_row + row) / program.batch_rows;
      shared.batch_rows[thread] = (job.buffer_row + row) % program.batch_rows;
    });
    if (block.x == 0 && block.y == 0)
      team.once_unsynced([&] { atomic_max(state->faults.decode, load<FaultWord>(read_only)); });
    team.sync();

    for (uint32_t t = block.y; t < program.tensor_count; t += block.grid.y) {
      const TensorPlan tensor = program.tensors[t];
      if (!tensor.is_gathered()) continue;
      const uint32_t size = size_of(tensor.dtype);
      const uint64_t offset = job.batch_rows == program.batch_rows
                                  ? tensor.offset
                                  : tensor_offset(program.tensors, t, job.batch_rows);
      const bool one_hot = program.elements[tensor.first_element].operation == Operation::kOneHot;
      const bool is_padded = tensor.kind == TensorPlan::Kind::kPadded;
      team.share_unsynced(rows * tensor.width, block.z, block.grid.z, [&](uint32_t i) {
        const uint32_t row = i / tensor.width;
        const uint32_t place = i - row * tensor.width;
        const uint32_t index = tensor.first_element + (one_hot || is_padded ? 0 : place);
        const Element& element = program.elements[index];
        const uint32_t source = shared.sources[row];
        FaultKind fault = FaultKind::kNone;
        uint64_t bits =
            is_padded ? ListReader(program, read_only, element).padded(source, tensor, place, fault)
                      : scalar_at(element, source, fault);
        if (one_hot) bits = indicator(tensor.dtype, bits == place);
        if (fault != FaultKind::kNone) state->report(job.buffer_row + first + row, index, fault);
        uint8_t* const out = job.buffer + shared.batches[row] * program.batch_bytes + offset;
        store_sized(out + (uint64_t{shared.batch_rows[row]} * tensor.width + place) * size, size,
                    bits);
      });
    }
    if (program.is_only_gathered) count_tile(team, block.grid, rows);
  }

  ProgramView program;
  /// The window.
  const uint8_t* read_only;
  const uint32_t* indices;
  Gather job;
  BatchBufferState* state;
  BatchBufferReport* report;
  /// Very wide rows come fewer to a tile, so that its values can be counted in 32 bits.
  uint32_t tile_rows = static_cast<uint32_t>(std::clamp<uint64_t>(
      (uint64_t{1} << 31) / (program.gathered_row_bytes + 1), 1, kMostTileRows));

 private:
  STOKER_SHARED uint64_t scalar_at(const Element& element, uint64_t row, FaultKind& fault) const {
    const uint8_t* const window = read_only;
    const WindowColumn& column = program.columns[element.column];
    const int64_t turn = job.is_interleaved ? column.turn(row) : 0;
    const bool is_null = window[column.has_nulls] != 0 && window[column.null_at(row, turn)] != 0;
    return evaluate(element, load_sized(window + column.value_at(row, turn), column.size), is_null,
                    job.is_padding, fault);
  }

  STOKER_SHARED void count_tile(const Team& team, const Grid& grid, uint32_t rows) const {
    team.sync();
    team.once_unsynced([&] {
      fence_device();
      const uint64_t all = uint64_t{job.buffer_rows} * grid.y * grid.z;
      if (atomic_add(state->gathered, rows) + rows != all) return;
      fence_device();
      report_batch_buffer(state, report);
    });
  }
};

}  // namespace stoker::gpu
