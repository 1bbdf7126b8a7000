#include <cub/block/block_scan.cuh>

#include "backend/cuda/kernels.h"
#include "backend/cuda/runtime.h"
#include "backend/piece_values.h"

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

/// One block a piece, and one thread a row.
__global__ void __launch_bounds__(kThreads) decode_pieces(const __grid_constant__ TaskLists lists) {
  __shared__ Scan::TempStorage storage;
  uint32_t list = 0;
  while (blockIdx.x >= lists.ends[list]) ++list;
  const DecodeTask task = lists.tasks[list][blockIdx.x - (list == 0 ? 0 : lists.ends[list - 1])];
  const Piece& piece = task.piece;
  const bool has_nulls = piece.count < piece.rows;
  if (has_nulls && threadIdx.x == 0) *task.has_nulls = 1;

  uint64_t defined_before = 0;
  uint64_t delta_sum = piece.start;
  for (uint32_t first = 0; first < piece.rows; first += kThreads) {
    const uint32_t row = first + threadIdx.x;
    bool defined = row < piece.rows;
    uint32_t index = row;
    if (has_nulls) {
      defined = defined && unpack_at(piece.levels, row) == piece.defined_level;
      index = static_cast<uint32_t>(running_sum(defined ? 1 : 0, defined_before, storage)) - 1;
      if (!defined && row < piece.rows) task.nulls[row] = 1;
    }
    uint64_t bits = 0;
    FaultKind kind = FaultKind::kNone;
    if (piece.coding == Coding::kDelta) {
      const uint64_t delta = defined ? unpack_at(piece.values, index) : 0;
      bits = from_integer(piece.format, running_sum(delta, delta_sum, storage));
    } else if (defined) {
      bits = value_at(piece, task.dictionary, index, kind);
    }
    if (row < piece.rows)
      store_sized(task.values + row * piece.format.size, piece.format.size, bits);
    if (kind != FaultKind::kNone) {
      const uint64_t at = piece.first_row + (task.nulls != nullptr ? row : 0);
      atomicMax(task.fault, Fault{at, task.column, kind}.pack());
    }
  }
}

}  // namespace

void launch_decode(const TaskLists& lists, cudaStream_t stream) {
  if (lists.count == 0) return;
  decode_pieces<<<lists.total(), kThreads, 0, stream>>>(lists);
  check(cudaGetLastError(), "launch the decoding kernel");
}

}  // namespace stoker::cuda
