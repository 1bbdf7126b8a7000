#include "device/cuda/kernels.h"
#include "device/cuda/runtime.h"
#include "kernels/pages/page_indexer.h"
#include "kernels/pages/zstd_page.h"

namespace stoker::cuda {
namespace {

using pages::IndexedPage;
using Origin = PageRows::Origin;

constexpr uint32_t kThreads = 256;
constexpr uint32_t kKeepingThreads = 512;
/// The thread blocks that share a task's rows.
constexpr uint32_t kBlocksEach = 8;

/// A thread block's task, and where its page has landed if it is new.
struct FoundTask {
  __device__ FoundTask(const Uploads& uploads, uint32_t index) {
    const Upload& upload = uploads.find(&Staged::page_tasks, index);
    task = upload.pages()[index];
    stored = upload.device + task.stored_at;
    work = upload.work() + task.work_at;
  }

  __device__ IndexedPage page() const {
    return task.rows.origin == Origin::kKept ? IndexedPage::kept(task.rows.page, task.slot)
                                             : IndexedPage::landed(task.rows.page, stored, work);
  }

  __device__ void report(uint32_t row, FaultKind kind) const {
    atomicMax(reinterpret_cast<FaultWord*>(task.window),
              Fault{task.rows.piece.first_row + row, task.column, kind}.pack());
  }

  PageTask task;
  uint8_t* stored;
  uint8_t* work;
};

__global__ void __launch_bounds__(pages::zstd::kLanes, 2)
    inflate_zstd_pages(const __grid_constant__ Uploads uploads) {
  __shared__ pages::zstd::Inflater::Memory memory;
  const FoundTask found(uploads, blockIdx.x);
  const PageRows& rows = found.task.rows;
  if (rows.origin != Origin::kKept && rows.page.codec == WholePage::Codec::kZstd)
    pages::inflate_zstd_page(rows.page, found.stored, found.work, memory);
}

__device__ void inflate_block(const Uploads& uploads, uint32_t index,
                              pages::Inflater::Memory& memory) {
  const Upload& upload = uploads.find(&Staged::block_tasks, index);
  const auto [block, stored_at, work_at] = upload.blocks()[index];
  pages::Inflater inflater(upload.device + stored_at, block.begin, block.end,
                           upload.work() + work_at, block.size, memory);
  if (!inflater.run() && threadIdx.x == 0) upload.device[Staged::kRefusal] = 1;
}

__global__ void __launch_bounds__(pages::kLanes, 1)
    index_pages(const __grid_constant__ Uploads uploads, uint32_t blocks) {
  __shared__ pages::PageIndexer::Memory memory;
  if (blockIdx.x < blocks) return inflate_block(uploads, blockIdx.x, memory);
  const FoundTask found(uploads, blockIdx.x - blocks);
  if (found.task.rows.origin == Origin::kKept) return;
  pages::PageIndexer(found.task.rows.page, found.stored, found.work, memory).run();
}

__global__ void __launch_bounds__(kThreads)
    decode_page_rows(const __grid_constant__ Uploads uploads, const DecodeContext context,
                     uint32_t wave) {
  const FoundTask found(uploads, blockIdx.x);
  const PageTask& task = found.task;
  if (task.wave != wave) return;
  const IndexedPage page = found.page();
  const IndexedPage::Head head = page.head();
  if (!head.is_sound) {
    if (threadIdx.x == 0) found.report(0, FaultKind::kRefusedPage);
    return;
  }
  const Piece& piece = task.rows.piece;
  const WindowColumn column = context.columns[task.column];
  const uint32_t size = piece.result_size();
  uint8_t* const out = task.window + column.values + uint64_t{task.offset} * size;
  if (head.has_nulls && threadIdx.x == 0) task.window[column.has_nulls] = 1;
  for (uint32_t row = blockIdx.y * kThreads + threadIdx.x; row < piece.rows;
       row += kBlocksEach * kThreads) {
    uint32_t index = task.rows.first + row;
    uint64_t bits = 0;
    FaultKind kind = FaultKind::kNone;
    if (page.find_value(head, index)) {
      bits = page.value_at(head, piece, task.dictionary, index, kind);
      if (piece.id_size > 0) bits = id_of_integer(piece, context.ids[task.column], bits);
    } else {
      task.window[column.nulls + task.offset + row] = 1;
    }
    store_sized(out + row * size, size, bits);
    if (kind != FaultKind::kNone) found.report(row, kind);
  }
}

__global__ void __launch_bounds__(kKeepingThreads)
    keep_pages(const __grid_constant__ Uploads uploads, uint32_t wave) {
  const FoundTask found(uploads, blockIdx.x);
  if (found.task.wave == wave && found.task.rows.origin == Origin::kNewToKeep)
    found.page().keep(Team(kKeepingThreads), found.task.slot);
}

}  // namespace

void launch_page_indexing(const Uploads& uploads, cudaStream_t stream) {
  if (uploads.total(&Staged::zstd_pages) > 0)
    inflate_zstd_pages<<<uploads.total(&Staged::page_tasks), pages::zstd::kLanes, 0, stream>>>(
        uploads);
  const uint32_t blocks = uploads.total(&Staged::block_tasks);
  index_pages<<<blocks + uploads.total(&Staged::page_tasks), pages::kLanes, 0, stream>>>(uploads,
                                                                                         blocks);
  check(cudaGetLastError(), "launch the kernel that indexes pages");
}

void launch_page_rows(const Uploads& uploads, const DecodeContext& context, uint32_t wave,
                      cudaStream_t stream) {
  const dim3 grid(uploads.total(&Staged::page_tasks), kBlocksEach);
  decode_page_rows<<<grid, kThreads, 0, stream>>>(uploads, context, wave);
  check(cudaGetLastError(), "launch the kernel that decodes pages");
}

void launch_page_keeping(const Uploads& uploads, uint32_t wave, cudaStream_t stream) {
  keep_pages<<<uploads.total(&Staged::page_tasks), kKeepingThreads, 0, stream>>>(uploads, wave);
  check(cudaGetLastError(), "launch the kernel that keeps pages");
}

}  // namespace stoker::cuda
