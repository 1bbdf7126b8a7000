#pragma once

#include <cuda_runtime_api.h>

#include "backend/backend.h"

namespace stoker::cuda {

/// A piece whose bytes lie in a staging buffer, and where on the device it goes.
struct DecodeTask {
  Piece piece;
  /// Its `row_starts` are null unless the piece is of lists.
  ListPiece lists;
  uint8_t* dictionary;
  uint8_t* window;
  uint32_t column;
  /// Of the first row in the window, or the first entry in the dictionary.
  uint32_t offset;
  bool is_dictionary;
};

/// A staging buffer that is ready to upload. It ends in its tasks, those of dictionaries first.
struct Staged {
  const uint8_t* pinned;
  uint32_t bytes;
  uint32_t dictionary_tasks;
  uint32_t row_tasks;
  /// Whether a dictionary begins here, and so overwrites an earlier one.
  bool replaces_dictionary;
};

struct Upload {
  Staged staged;
  uint8_t* device;
};

/// What one launch takes.
struct Uploads {
  static constexpr uint32_t kMost = 16;

  Upload items[kMost];
  uint32_t count = 0;
};

/// What kernels gather about a slab. It is cleared once it has been reported.
struct SlabState {
  SlabFaults faults;
  /// The bytes wanted in its stash. These are of the type that CUDA's atomics take.
  unsigned long long stashed;
  unsigned long long padding_rank;
  ListOutcome lists;
};

/// In pinned memory. The host reads it to learn how far the GPU is, since driver calls from many
/// threads wait for each other.
struct SlabReport {
  SlabFaults faults;
  uint64_t is_complete;
  ListOutcome lists;
  uint64_t are_lists_judged;
};

/// The memory in which one slab's lists are gathered and laid out.
struct DeviceLists {
  static constexpr uint32_t kMostTileRows = 256;

  STOKER_SHARED uint32_t tiles(uint32_t rows) const {
    return static_cast<uint32_t>(divide_up(rows, tile_rows));
  }

  Stash stash;
  SlabState* state;
  /// Pinned. The second has an entry for each tensor.
  SlabReport* report;
  uint64_t* reported_items;
  /// Slabs share these, as each is laid out in one go: entries for each tile and one more, and for
  /// each tensor.
  uint64_t* tile_firsts;
  uint64_t* items;
  uint64_t* places;
  uint32_t tile_rows;
};

/// What decoding needs beside its tasks. There is an entry for each source.
struct DecodeContext {
  const WindowColumn* columns;
  const IdTable* ids;
  HeapLayout heap;
};

/// One kernel makes all the copies, since asking the copy engine costs a driver call for each.
void launch_copy(const Uploads& uploads, cudaStream_t stream);
/// Follows the copy, and so begins by writing `number` to `copied`, in pinned memory.
void launch_decode(const Uploads& uploads, const DecodeContext& context, uint64_t* copied,
                   uint64_t number, cudaStream_t stream);
void launch_move(uint8_t* window, const NullItems& nulls, const ListMove& move,
                 cudaStream_t stream);
/// Between them, these two take a job's rows for the dense tensors and for the ragged.
void launch_gather(const ProgramView& program, const uint8_t* window, const Gather& job,
                   SlabFaults* faults, cudaStream_t stream);
void launch_stash(const ProgramView& program, const DeviceLists& lists, const uint8_t* window,
                  const Gather& job, cudaStream_t stream);
void launch_layout(const ProgramView& program, const DeviceLists& lists, const ListJob& job,
                   cudaStream_t stream);
/// Moves the faults to `report`, and clears `state`.
void launch_report(SlabState* state, SlabReport* report, cudaStream_t stream);

}  // namespace stoker::cuda
