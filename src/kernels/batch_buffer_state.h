#pragma once

#include "kernels/atomics.h"
#include "kernels/ragged_staging.h"

namespace stoker::gpu {

/// The row of a window that an entry of its indices names. They are null for the identity.
STOKER_SHARED uint32_t row_at(const uint32_t* indices, uint32_t entry) {
  return indices != nullptr ? indices[entry] : entry;
}

/// What kernels gather about a batch buffer. It is cleared once it has been reported.
struct BatchBufferState {
  STOKER_SHARED void report(uint32_t row, uint32_t element, FaultKind kind) {
    atomic_max(faults.gather, Fault{row, element, kind}.pack());
  }

  BatchBufferFaults faults;
  /// The bytes wanted in its ragged staging.
  AtomicWord staged_bytes;
  AtomicWord padding_rank;
  /// Each thread block that has finished counts its rows.
  AtomicWord gathered;
  /// Its lists may be laid out again, in other memory.
  bool is_kept;
};

/// In pinned memory. The host reads it to learn how far the GPU is, since driver calls from many
/// threads wait for each other.
struct BatchBufferReport {
  BatchBufferFaults faults;
  uint64_t staged_bytes;
  uint64_t is_complete;
};

/// Copies the outcome to `report`, and clears `state` unless it is to be kept.
STOKER_SHARED void report_batch_buffer(BatchBufferState* state, BatchBufferReport* report) {
  const volatile BatchBufferFaults& faults = state->faults;
  report->faults = {faults.decode, faults.gather};
  report->staged_bytes = state->staged_bytes;
  if (!state->is_kept) *state = {};
  state->is_kept = false;
  tell_host(report->is_complete);
}

/// The memory in which one batch buffer's lists are gathered and laid out.
struct DeviceLists {
  static constexpr uint32_t kMostTileRows = 256;

  STOKER_SHARED uint32_t tiles(uint32_t rows) const {
    return static_cast<uint32_t>(divide_up(rows, tile_rows));
  }

  RaggedStaging staging;
  BatchBufferState* state;
  /// Pinned. The second has an entry for each tensor of each batch.
  BatchBufferReport* report;
  uint64_t* reported_items;
  /// Batch buffers share these, as each is laid out in one go: for each batch, entries for each
  /// tile and one more, and for each tensor.
  uint64_t* tile_firsts;
  uint64_t* items;
  uint64_t* places;
  uint32_t tile_rows;
};

}  // namespace stoker::gpu
