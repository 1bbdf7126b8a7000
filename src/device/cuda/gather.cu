#include <algorithm>

#include "device/cuda/kernels.h"
#include "device/cuda/runtime.h"

namespace stoker::cuda {
namespace {

constexpr uint32_t kThreads = 256;
constexpr uint32_t kTileRows = 128;
constexpr uint32_t kMostTensorsAcross = 64;
constexpr uint32_t kMostSlices = 64;

__device__ uint64_t scalar_at(const ProgramView& program, const uint8_t* window,
                              const Element& element, uint64_t row, bool stand_in,
                              FaultKind& fault) {
  const WindowColumn& column = program.columns[element.column];
  const uint32_t size = size_of(element.source);
  const bool is_null = window[column.has_nulls] != 0 && window[column.nulls + row] != 0;
  return evaluate(element, load_sized(window + column.values + row * size, size), is_null, stand_in,
                  fault);
}

__device__ void report_slab(SlabState* state, SlabReport* report) {
  const volatile SlabFaults& faults = state->faults;
  report->faults = {faults.decode, faults.gather};
  *state = {};
  __threadfence_system();
  report->is_complete = 1;
}

__device__ void count_tile(uint32_t rows, const Gather& job, SlabState* state, SlabReport* report) {
  __syncthreads();
  if (threadIdx.x != 0) return;
  __threadfence();
  const uint64_t all = uint64_t{job.slab_rows} * gridDim.y * gridDim.z;
  if (atomicAdd(&state->gathered, rows) + rows != all) return;
  __threadfence();
  report_slab(state, report);
}

/// A block takes a tile of rows of a tensor, or a slice of a wide one. Consecutive threads write
/// consecutive values.
__global__ void __launch_bounds__(kThreads)
    gather_rows(const ProgramView program, const uint8_t* __restrict__ window, const Gather job,
                SlabState* state, SlabReport* report) {
  SlabFaults* const faults = &state->faults;
  __shared__ uint32_t sources[kTileRows];
  __shared__ uint32_t batches[kTileRows];
  __shared__ uint32_t batch_rows[kTileRows];
  const uint32_t first = blockIdx.x * kTileRows;
  const uint32_t rows = min(kTileRows, job.rows - first);
  if (threadIdx.x < rows) {
    const uint32_t row = first + threadIdx.x;
    sources[threadIdx.x] = job.permutation(job.first + (job.stand_in ? 0 : row));
    batches[threadIdx.x] = (job.slab_row + row) / program.batch_rows;
    batch_rows[threadIdx.x] = (job.slab_row + row) % program.batch_rows;
  }
  if (blockIdx.x == 0 && blockIdx.y == 0 && threadIdx.x == 0) {
    atomicMax(&faults->decode, load<FaultWord>(window));
  }
  __syncthreads();

  for (uint32_t t = blockIdx.y; t < program.tensor_count; t += gridDim.y) {
    const TensorPlan tensor = program.tensors[t];
    if (tensor.is_ragged()) continue;
    const uint32_t size = size_of(tensor.dtype);
    const uint64_t offset = job.batch_rows == program.batch_rows
                                ? tensor.offset
                                : tensor_offset(program.tensors, t, job.batch_rows);
    const bool one_hot = program.elements[tensor.first_element].operation == Operation::kOneHot;
    const bool is_padded = tensor.kind == TensorPlan::Kind::kPadded;
    // The row and place advance apart, since their product may not fit in 32 bits.
    const uint32_t step = gridDim.z * kThreads;
    const uint32_t start = blockIdx.z * kThreads + threadIdx.x;
    const uint32_t row_step = step / tensor.width;
    const uint32_t place_step = step - row_step * tensor.width;
    uint32_t row = start / tensor.width;
    for (uint32_t place = start - row * tensor.width; row < rows;) {
      const uint32_t index = tensor.first_element + (one_hot || is_padded ? 0 : place);
      const Element& element = program.elements[index];
      FaultKind kind = FaultKind::kNone;
      uint64_t bits =
          is_padded ? ListReader(program, window, element).padded(sources[row], tensor, place, kind)
                    : scalar_at(program, window, element, sources[row], job.stand_in, kind);
      if (one_hot) bits = indicator(tensor.dtype, bits == place);
      if (kind != FaultKind::kNone) {
        atomicMax(&faults->gather, Fault{job.slab_row + first + row, index, kind}.pack());
      }
      uint8_t* const out = job.slab + batches[row] * program.batch_bytes + offset;
      store_sized(out + (uint64_t{batch_rows[row]} * tensor.width + place) * size, size, bits);
      place += place_step;
      row += row_step + (place >= tensor.width ? 1 : 0);
      place -= place >= tensor.width ? tensor.width : 0;
    }
  }
  if (program.key_count == 0) count_tile(rows, job, state, report);
}

__global__ void report_faults(SlabState* state, SlabReport* report) {
  if (state->lists.is_final()) report_slab(state, report);
}

}  // namespace

void launch_gather(const ProgramView& program, const uint8_t* window, const Gather& job,
                   SlabState* state, SlabReport* report, cudaStream_t stream) {
  // A slice is about 256 bytes of each row.
  const uint64_t row_bytes = program.batch_bytes / program.batch_rows / program.tensor_count;
  const uint32_t across = std::min(program.tensor_count, kMostTensorsAcross);
  // A small slab gets thinner ones, down to 32 bytes, so that the GPU is still filled.
  constexpr uint64_t kEnoughBlocks = 1024;
  const uint64_t wanted = divide_up(kEnoughBlocks, divide_up(job.slab_rows, kTileRows) * across);
  const uint64_t slices = std::clamp(wanted, row_bytes / 256, divide_up(row_bytes, 32));
  const dim3 grid(static_cast<uint32_t>(divide_up(job.rows, kTileRows)), across,
                  static_cast<uint32_t>(std::clamp<uint64_t>(slices, 1, kMostSlices)));
  gather_rows<<<grid, kThreads, 0, stream>>>(program, window, job, state, report);
  check(cudaGetLastError(), "launch the gathering kernel");
}

void launch_report(SlabState* state, SlabReport* report, cudaStream_t stream) {
  report_faults<<<1, 1, 0, stream>>>(state, report);
  check(cudaGetLastError(), "launch the reporting kernel");
}

}  // namespace stoker::cuda
