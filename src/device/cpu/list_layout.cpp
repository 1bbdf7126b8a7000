#include "device/cpu/list_layout.h"

#include "device/cpu/copy_lists.h"

namespace stoker::cpu {
namespace {

void pad(const ProgramView& program, const Stash& stash, const ListJob& job) {
  uint64_t rank = 0;
  for (uint32_t row = 0; row < job.stashed_rows(); ++row)
    rank = std::max(rank, rank_as_padding(program, stash, row));
  for (uint32_t row = job.stashed_rows(); row < job.rows; ++row)
    pad_row(program, stash, job, rank, row, 0, 1);
}

uint64_t count_items(const TensorPlan& tensor, const Stash& stash, uint32_t rows,
                     FaultWord& fault) {
  uint64_t items = 0;
  for (uint32_t key = 0; key < tensor.width; ++key) {
    const uint64_t* const spans = stash.spans_of(tensor.first_key + key);
    uint64_t before = items;
    for (uint32_t row = 0; row < rows; ++row) items += list_length(spans[row]);
    if (items <= tensor.most_items) continue;
    uint32_t row = 0;
    while ((before += list_length(spans[row])) <= tensor.most_items) ++row;
    fault =
        std::max(fault, Fault{row, tensor.first_element + key, FaultKind::kOverCapacity}.pack());
    break;
  }
  return items;
}

/// Lists that lie end to end in the stash are copied together.
template <class Offset>
void write_ragged(const ProgramView& program, const TensorPlan& tensor, const Stash& stash,
                  uint32_t rows, std::span<uint8_t> values, Offset* offsets,
                  const Kernels& kernels) {
  const auto copy = values.size() >= kSmallestStreamed ? kernels.stream_items : copy_items;
  uint8_t* out = values.data();
  Offset offset = *offsets++ = 0;
  for (uint32_t key = 0; key < tensor.width; ++key) {
    const uint64_t size = size_of(program.elements[tensor.first_element + key].result);
    Range run;
    const auto copy_run = [&] {
      out = copy(stash.items + run.begin, run.size() / size, size, size_of(tensor.dtype), out);
    };
    for (const uint64_t bits : std::span(stash.spans_of(tensor.first_key + key), rows)) {
      const ListSpan span = ListSpan::unpack(bits);
      *offsets++ = offset += span.length;
      if (span.start != run.end) {
        copy_run();
        run.begin = span.start;
      }
      run.end = span.start + span.length * size;
    }
    copy_run();
  }
  std::fill(out, values.data() + values.size(), 0);
  kernels.finish_streaming();
}

}  // namespace

ListOutcome lay_out(const ProgramView& program, const Stash& stash, bool is_stash_full,
                    const ListJob& job, uint64_t* items, FaultWord& fault, const Kernels& kernels) {
  if (job.stashed_rows() < job.rows) pad(program, stash, job);
  const std::span tensors(program.tensors, program.tensor_count);
  for (size_t t = 0; t < tensors.size(); ++t)
    items[t] = tensors[t].is_ragged() ? count_items(tensors[t], stash, job.rows, fault) : 0;
  const ListOutcome outcome = judge(program, job, items, is_stash_full);
  uint8_t* out = job.room;
  for (size_t t = 0; t < tensors.size() && outcome.kind == ListOutcome::Kind::kWritten; ++t) {
    if (!tensors[t].is_ragged()) continue;
    const RaggedShape shape(tensors[t], job.rows, items[t]);
    with_size(size_of(tensors[t].offsets_dtype), [&]<class T>(T) {
      write_ragged(program, tensors[t], stash, job.rows, {out, shape.value_bytes},
                   reinterpret_cast<T*>(out + shape.value_bytes), kernels);
    });
    out += shape.bytes;
  }
  return outcome;
}

}  // namespace stoker::cpu
