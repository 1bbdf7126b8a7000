#include <cub/block/block_scan.cuh>

#include "device/cuda/kernels.h"
#include "device/cuda/runtime.h"

// A block takes a tile: some rows of one key. It finds their lists with a thread for each, and then
// copies them with a thread for each item.
namespace stoker::cuda {
namespace {

constexpr uint32_t kThreads = DeviceLists::kMostTileRows;
constexpr uint32_t kScanThreads = 1024;

struct Tile {
  __device__ Tile(const DeviceLists& lists, uint32_t rows)
      : in_key(lists.tiles(rows)),
        key(blockIdx.x / in_key),
        first(blockIdx.x % in_key * lists.tile_rows),
        count(min(lists.tile_rows, rows - first)) {}

  __device__ bool has_row() const { return threadIdx.x < count; }
  __device__ uint32_t row() const { return first + threadIdx.x; }

  uint32_t in_key;
  uint32_t key;
  uint32_t first;
  uint32_t count;
};

/// A tile's lists, in shared memory, as if they lay end to end.
struct TileItems {
  using Scan = cub::BlockScan<uint64_t, kThreads>;

  /// Every thread brings a list. Returns the items of all.
  __device__ uint64_t fill(const ListSpan& span) {
    uint64_t total = 0;
    uint64_t first = 0;
    Scan(storage).ExclusiveSum(uint64_t{span.length}, first, total);
    firsts[threadIdx.x] = first;
    starts[threadIdx.x] = span.start;
    __syncthreads();
    return total;
  }

  __device__ uint32_t row_of(uint64_t item) const {
    uint32_t row = 0;
    for (uint32_t step = kThreads / 2; step > 0; step /= 2)
      row += firsts[row + step] <= item ? step : 0;
    return row;
  }

  Scan::TempStorage storage;
  uint64_t firsts[kThreads];
  uint64_t starts[kThreads];
};

__device__ ListSpan stashed_span(const Stash& stash, const Tile& tile) {
  return tile.has_row() ? ListSpan::unpack(stash.spans_of(tile.key)[tile.row()]) : ListSpan{};
}

__global__ void __launch_bounds__(kThreads)
    stash_lists(const ProgramView program, const DeviceLists lists,
                const uint8_t* __restrict__ window, const Gather job, uint32_t rows) {
  __shared__ TileItems items;
  __shared__ uint64_t base;
  const Tile tile(lists, rows);
  const uint32_t index = program.keys[tile.key].element;
  const ListReader reader(program, window, program.elements[index]);
  const uint32_t size = size_of(program.elements[index].result);
  const ListSpan span =
      tile.has_row() ? reader.span(job.permutation(job.first + tile.row())) : ListSpan{};
  const uint64_t total = items.fill(span);
  if (threadIdx.x == 0)
    base = atomicAdd(&lists.state->stashed, round_up(total * size, Stash::kAlignment));
  __syncthreads();

  if (tile.has_row()) {
    lists.stash.spans_of(tile.key)[job.slab_row + tile.row()] =
        ListSpan{base + items.firsts[threadIdx.x] * size, span.length}.pack();
  }
  if (base + total * size > lists.stash.room) return;
  for (uint64_t i = threadIdx.x; i < total; i += kThreads) {
    const uint32_t row = items.row_of(i);
    FaultKind kind = FaultKind::kNone;
    store_sized(lists.stash.items + base + i * size, size,
                reader.result(items.starts[row], i - items.firsts[row], kind));
    if (kind != FaultKind::kNone)
      atomicMax(&lists.state->faults.gather,
                Fault{job.slab_row + tile.first + row, index, kind}.pack());
  }
}

__global__ void choose_padding(const ProgramView program, const DeviceLists lists, uint32_t rows) {
  const uint32_t row = blockIdx.x * kThreads + threadIdx.x;
  if (row < rows) atomicMax(&lists.state->padding_rank, rank_as_padding(program, lists.stash, row));
}

__global__ void pad_rows(const ProgramView program, const DeviceLists lists, const ListJob job) {
  pad_row(program, lists.stash, job, lists.state->padding_rank, job.stashed_rows() + blockIdx.x,
          threadIdx.x, kThreads);
}

__global__ void __launch_bounds__(kThreads) count_tiles(const DeviceLists lists, uint32_t rows) {
  __shared__ TileItems items;
  const uint64_t total = items.fill(stashed_span(lists.stash, Tile(lists, rows)));
  if (threadIdx.x == 0) lists.tile_firsts[blockIdx.x] = total;
}

/// One block turns the tiles' counts into the items before each, and tells the host the outcome.
__global__ void __launch_bounds__(kScanThreads)
    place_tensors(const ProgramView program, const DeviceLists lists, const ListJob job) {
  using Scan = cub::BlockScan<uint64_t, kScanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ Scan::TempStorage storage;
  const uint32_t in_key = lists.tiles(job.rows);
  const uint32_t tiles = in_key * program.key_count;
  uint64_t carry = 0;
  for (uint32_t first = 0; first <= tiles; first += kScanThreads) {
    const uint32_t tile = first + threadIdx.x;
    uint64_t before = 0;
    uint64_t total = 0;
    Scan(storage).ExclusiveSum(tile < tiles ? lists.tile_firsts[tile] : 0, before, total);
    if (tile <= tiles) lists.tile_firsts[tile] = carry + before;
    carry += total;
    __syncthreads();
  }
  if (threadIdx.x > 0) return;

  uint64_t place = 0;
  for (uint32_t t = 0; t < program.tensor_count; ++t) {
    const TensorPlan& tensor = program.tensors[t];
    if (!tensor.is_ragged()) continue;
    const uint64_t* const firsts = lists.tile_firsts + tensor.first_key * in_key;
    const uint64_t items = firsts[tensor.width * in_key] - firsts[0];
    lists.reported_items[t] = lists.items[t] = items;
    lists.places[t] = place;
    place += RaggedShape(tensor, job.rows, items).bytes;
  }
  lists.report->lists = lists.state->lists =
      judge(program, job, lists.items, lists.state->stashed > lists.stash.room);
  __threadfence_system();
  lists.report->are_lists_judged = 1;
}

__global__ void __launch_bounds__(kThreads)
    write_ragged(const ProgramView program, const DeviceLists lists, const ListJob job) {
  __shared__ TileItems items;
  const Tile tile(lists, job.rows);
  const ListKey key = program.keys[tile.key];
  const TensorPlan& tensor = program.tensors[key.tensor];
  const uint32_t first_tile = tensor.first_key * tile.in_key;
  const uint64_t before = lists.tile_firsts[blockIdx.x] - lists.tile_firsts[first_tile];
  const ListSpan span = stashed_span(lists.stash, tile);
  const uint64_t total = items.fill(span);
  const uint64_t begin = before + items.firsts[threadIdx.x];
  if (begin <= tensor.most_items && begin + span.length > tensor.most_items)
    atomicMax(&lists.state->faults.gather,
              Fault{tile.row(), key.element, FaultKind::kOverCapacity}.pack());
  if (lists.state->lists.kind != ListOutcome::Kind::kWritten) return;

  const RaggedShape shape(tensor, job.rows, lists.items[key.tensor]);
  uint8_t* const values = job.room + lists.places[key.tensor];
  const uint32_t offset_size = size_of(tensor.offsets_dtype);
  const uint64_t list = uint64_t{tile.key - tensor.first_key} * job.rows + tile.row();
  uint8_t* const offset = values + shape.value_bytes + list * offset_size;
  if (list == 0) store_sized(offset, offset_size, 0);
  if (tile.has_row()) store_sized(offset + offset_size, offset_size, begin + span.length);

  const uint32_t size = size_of(tensor.dtype);
  const uint32_t stashed_size = size_of(program.elements[key.element].result);
  for (uint64_t i = threadIdx.x; i < total; i += kThreads) {
    const uint32_t row = items.row_of(i);
    const uint8_t* const item =
        lists.stash.items + items.starts[row] + (i - items.firsts[row]) * stashed_size;
    store_sized(values + (before + i) * size, size, unstash(item, stashed_size, size));
  }
  const uint64_t threads = uint64_t{tensor.width} * tile.in_key * kThreads;
  const uint64_t thread = uint64_t{blockIdx.x - first_tile} * kThreads + threadIdx.x;
  for (uint64_t i = lists.items[key.tensor] + thread; i < shape.values; i += threads)
    store_sized(values + i * size, size, 0);
}

__global__ void move_items(uint8_t* window, const NullItems nulls, const ListMove move) {
  const uint32_t item = blockIdx.x * kThreads + threadIdx.x;
  if (item < move.from.length) move.move_item(window, nulls, item);
}

uint32_t blocks_for(uint32_t threads) {
  return static_cast<uint32_t>(divide_up(threads, kThreads));
}

}  // namespace

void launch_move(uint8_t* window, const NullItems& nulls, const ListMove& move,
                 cudaStream_t stream) {
  move_items<<<blocks_for(move.from.length), kThreads, 0, stream>>>(window, nulls, move);
  check(cudaGetLastError(), "launch the kernel that moves a list");
}

void launch_stash(const ProgramView& program, const DeviceLists& lists, const uint8_t* window,
                  const Gather& job, cudaStream_t stream) {
  const uint32_t rows = rows_to_stash(job.stand_in, job.slab_row, job.rows);
  if (rows == 0 || program.key_count == 0) return;
  stash_lists<<<lists.tiles(rows) * program.key_count, kThreads, 0, stream>>>(program, lists,
                                                                              window, job, rows);
  check(cudaGetLastError(), "launch the kernel that gathers lists");
}

void launch_layout(const ProgramView& program, const DeviceLists& lists, const ListJob& job,
                   cudaStream_t stream) {
  if (const uint32_t real = job.stashed_rows(); real < job.rows) {
    choose_padding<<<blocks_for(real), kThreads, 0, stream>>>(program, lists, real);
    pad_rows<<<job.rows - real, kThreads, 0, stream>>>(program, lists, job);
  }
  const uint32_t tiles = lists.tiles(job.rows) * program.key_count;
  count_tiles<<<tiles, kThreads, 0, stream>>>(lists, job.rows);
  place_tensors<<<1, kScanThreads, 0, stream>>>(program, lists, job);
  write_ragged<<<tiles, kThreads, 0, stream>>>(program, lists, job);
  check(cudaGetLastError(), "launch the kernels that lay out lists");
  launch_report(lists.state, lists.report, stream);
}

}  // namespace stoker::cuda
