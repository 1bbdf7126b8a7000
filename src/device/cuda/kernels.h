#pragma once

#include <cuda_runtime_api.h>

#include "device/backend.h"
#include "device/cuda/waves.h"
#include "formats/snappy_blocks.h"

namespace stoker::cuda {

/// Where on the device rows, or entries of a dictionary, go.
struct Destination {
  uint8_t* dictionary;
  uint8_t* window;
  uint32_t column;
  /// Of the first row in the window, or the first entry in the dictionary.
  uint32_t offset;
  uint8_t wave;
};

/// A piece whose bytes lie in a staging buffer. If it has `blocks`, its `start` is in the work
/// memory that follows that.
struct DecodeTask : Destination {
  Piece piece;
  /// Its `row_starts` are null unless the piece is of lists.
  ListPiece lists;
  bool is_dictionary;
};

struct PageTask : Destination {
  PageRows rows;
  uint8_t* slot;
  /// A new page's places in its staging buffer, and in the work memory that follows that.
  uint32_t stored_at;
  uint32_t work_at;
};

struct alignas(8) BlockTask {
  SnappyBlocks::Block block;
  uint32_t stored_at;
  uint32_t work_at;
};

/// A staging buffer that is ready to upload. It starts with a word that is `kCopied` once the GPU
/// has read it, and ends in its tasks: of blocks, of pages, of dictionaries, and of rows.
struct Staged {
  static constexpr uint64_t kCopied = 0x0101010101010101;
  /// The byte that the GPU sets, in its own copy, if it refuses a block.
  static constexpr uint32_t kRefusal = 8;

  STOKER_SHARED uint64_t work_offset() const { return round_up(bytes, 256); }
  uint64_t device_bytes() const { return work_offset() + round_up(work_bytes, 256); }

  uint8_t* pinned;
  uint32_t bytes;
  uint32_t work_bytes;
  uint32_t block_tasks;
  uint32_t page_tasks;
  uint32_t dictionary_tasks;
  uint32_t row_tasks;
  uint32_t zstd_pages;
  WaveSet waves;
  /// The number of an upload that must be in an earlier launch.
  uint64_t follows;
  /// Its rows all go to this.
  uint32_t window = 0;
};

struct Upload {
  STOKER_SHARED const DecodeTask* rows() const {
    return reinterpret_cast<const DecodeTask*>(device + staged.bytes) - staged.row_tasks;
  }
  STOKER_SHARED const DecodeTask* dictionaries() const { return rows() - staged.dictionary_tasks; }
  STOKER_SHARED const PageTask* pages() const {
    return reinterpret_cast<const PageTask*>(dictionaries()) - staged.page_tasks;
  }
  STOKER_SHARED const BlockTask* blocks() const {
    return reinterpret_cast<const BlockTask*>(pages()) - staged.block_tasks;
  }
  STOKER_SHARED uint8_t* work() const { return device + staged.work_offset(); }

  Staged staged;
  uint8_t* device;
};

/// What one launch takes.
struct Uploads {
  static constexpr uint32_t kMost = 24;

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

/// What kernels gather about a slab. It is cleared once it has been reported.
struct SlabState {
  SlabFaults faults;
  /// The bytes wanted in its stash. These are of the type that CUDA's atomics take.
  unsigned long long stashed;
  unsigned long long padding_rank;
  /// Each thread block that has finished counts its rows.
  unsigned long long gathered;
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
/// Decompresses the blocks too.
void launch_page_indexing(const Uploads& uploads, cudaStream_t stream);
/// These are the steps of one wave.
void launch_pieces(const Uploads& uploads, const DecodeContext& context, bool of_dictionaries,
                   uint32_t wave, cudaStream_t stream);
void launch_page_rows(const Uploads& uploads, const DecodeContext& context, uint32_t wave,
                      cudaStream_t stream);
void launch_page_keeping(const Uploads& uploads, uint32_t wave, cudaStream_t stream);
void launch_move(uint8_t* window, const NullItems& nulls, const ListMove& move,
                 cudaStream_t stream);
/// Between them, these two take a job's rows for the dense tensors and for the ragged. With no
/// ragged ones, a slab's last gather reports it, which saves a launch.
void launch_gather(const ProgramView& program, const uint8_t* window, const Gather& job,
                   SlabState* state, SlabReport* report, cudaStream_t stream);
void launch_stash(const ProgramView& program, const DeviceLists& lists, const uint8_t* window,
                  const Gather& job, cudaStream_t stream);
void launch_layout(const ProgramView& program, const DeviceLists& lists, const ListJob& job,
                   cudaStream_t stream);
/// Moves the faults to `report`, and clears `state`, unless the lists must be laid out again.
void launch_report(SlabState* state, SlabReport* report, cudaStream_t stream);

}  // namespace stoker::cuda
