#include <cub/block/block_scan.cuh>

#include "device/cuda/kernels.h"
#include "device/cuda/runtime.h"
#include "kernels/piece_values.h"

namespace stoker::cuda {
namespace {

constexpr uint32_t kThreads = 256;

using Scan = cub::BlockScan<uint64_t, kThreads, cub::BLOCK_SCAN_WARP_SCANS>;

/// The sum of `value` over the threads up to and including this one, plus `carry`, which grows by
/// the whole block's.
__device__ uint64_t running_sum(uint64_t value, uint64_t& carry, Scan::TempStorage& storage) {
  uint64_t sum = 0;
  uint64_t total = 0;
  Scan(storage).InclusiveSum(value, sum, total);
  __syncthreads();
  sum += carry;
  carry += total;
  return sum;
}

__host__ __device__ uint32_t Staged::* kind_of(bool of_dictionaries) {
  return of_dictionaries ? &Staged::dictionary_tasks : &Staged::row_tasks;
}

/// Task number `index` of its kind, pointing into the device's copy of its staging buffer.
__device__ DecodeTask find_task(const Uploads& uploads, bool of_dictionaries, uint32_t index) {
  const Upload* const upload = &uploads.find(kind_of(of_dictionaries), index);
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
  if (threadIdx.x == 0 && upload->device[Staged::kRefusal] != 0) {
    atomicMax(reinterpret_cast<FaultWord*>(task.window),
              Fault{task.piece.first_row, task.column, FaultKind::kRefusedBlock}.pack());
  }
  return task;
}

/// For a piece of lists, in shared memory.
struct RowCounts {
  __device__ void fill(const DecodeTask& task, Scan::TempStorage& storage) {
    static_assert(ListPiece::kMostWords <= kThreads);
    const bool has_word = threadIdx.x <= task.piece.rows / 32;
    const uint32_t own = has_word ? __popc(task.lists.row_starts[threadIdx.x]) : 0;
    uint64_t carry = 0;
    const uint64_t through = running_sum(own, carry, storage);
    if (has_word) before_word[threadIdx.x] = static_cast<uint32_t>(through) - own;
    __syncthreads();
  }

  /// The rows that begin up to and at `entry`.
  __device__ uint32_t begun(const ListPiece& lists, uint32_t entry) const {
    return before_word[entry / 32] + __popc(lists.row_starts[entry / 32] << (31 - entry % 32));
  }

  uint32_t before_word[ListPiece::kMostWords];
};

/// Does for an entry of lists all but write its value. `begun` counts the rows up to its own.
__device__ void place_entry(const DecodeTask& task, const DecodeContext& context, uint32_t entry,
                            uint32_t level, uint32_t begun, FaultKind& fault) {
  const ListPiece& lists = task.lists;
  const WindowColumn& column = context.columns[task.column];
  const uint32_t size = task.piece.result_size();
  if (lists.is_stray(entry, level)) fault = FaultKind::kStrayEntry;
  if (level >= lists.item_level && level != task.piece.defined_level) {
    NullItems{context.heap}.add(task.window, lists.start + entry * size);
    task.window[column.has_null_items] = 1;
  }
  if (!lists.begins_row(entry) || begun > lists.whole_rows) return;
  const uint64_t row = task.offset + begun - 1;
  store(task.window + column.values + 8 * row, lists.span_at(entry, level, size).pack());
  if (lists.is_null_list(level))
    task.window[column.has_nulls] = task.window[column.nulls + row] = 1;
}

__device__ uint8_t* destination(const DecodeTask& task, const WindowColumn& column) {
  if (task.lists.row_starts != nullptr) return task.window + task.lists.start;
  return (task.is_dictionary ? task.dictionary : task.window + column.values) +
         uint64_t{task.offset} * task.piece.result_size();
}

/// One block a piece, and one thread a row or entry.
__global__ void __launch_bounds__(kThreads)
    decode_pieces(const __grid_constant__ Uploads uploads, const DecodeContext context,
                  bool of_dictionaries, uint32_t wave) {
  __shared__ Scan::TempStorage storage;
  __shared__ RowCounts row_counts;
  const DecodeTask task = find_task(uploads, of_dictionaries, blockIdx.x);
  if (task.wave != wave) return;
  const Piece& piece = task.piece;
  const WindowColumn& column = context.columns[task.column];
  const IdTable& ids = context.ids[task.column];
  const bool has_lists = task.lists.row_starts != nullptr;
  const bool has_nulls = piece.count < piece.rows;
  if (has_lists) row_counts.fill(task, storage);
  if (has_nulls && !has_lists && threadIdx.x == 0) task.window[column.has_nulls] = 1;
  uint8_t* const out = destination(task, column);

  uint64_t defined_before = 0;
  uint64_t delta_sum = piece.start;
  for (uint32_t first = 0; first < piece.rows; first += kThreads) {
    const uint32_t row = first + threadIdx.x;
    const uint32_t level = row < piece.rows ? level_at(piece, row) : UINT32_MAX;
    const bool defined = level == piece.defined_level;
    uint32_t index = row;
    if (has_nulls)
      index = static_cast<uint32_t>(running_sum(defined ? 1 : 0, defined_before, storage)) - 1;
    uint64_t bits = 0;
    FaultKind kind = FaultKind::kNone;
    if (piece.coding == Coding::kDelta) {
      const uint64_t delta = defined ? unpack_at(piece.values, index) : 0;
      bits = from_integer(piece.format, running_sum(delta, delta_sum, storage));
    } else if (defined && piece.coding != Coding::kStrings) {
      bits = value_at(piece, task.dictionary, index, kind);
    }
    if (row >= piece.rows) continue;
    if (defined && piece.id_size > 0) bits = id_at(piece, ids, index, bits);
    store_sized(out + row * piece.result_size(), piece.result_size(), bits);

    uint64_t in_dataset = piece.first_row + (task.is_dictionary ? 0 : row);
    if (has_lists) {
      const uint32_t begun = row_counts.begun(task.lists, row);
      place_entry(task, context, row, level, begun, kind);
      in_dataset = piece.first_row + begun - 1;
    } else if (!defined) {
      task.window[column.nulls + task.offset + row] = 1;
    }
    if (kind != FaultKind::kNone)
      atomicMax(reinterpret_cast<FaultWord*>(task.window),
                Fault{in_dataset, task.column, kind}.pack());
  }
}

}  // namespace

void launch_pieces(const Uploads& uploads, const DecodeContext& context, bool of_dictionaries,
                   uint32_t wave, cudaStream_t stream) {
  decode_pieces<<<uploads.total(kind_of(of_dictionaries)), kThreads, 0, stream>>>(
      uploads, context, of_dictionaries, wave);
  check(cudaGetLastError(), "launch the decoding kernel");
}

}  // namespace stoker::cuda
