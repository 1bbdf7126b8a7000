#include "device/cpu/list_layout.h"

#include "device/cpu/copy_lists.h"

namespace stoker::cpu {
namespace {

void pad(const ProgramView& program, const Stash& stash, const SlabJob& job) {
  uint64_t rank = 0;
  for (uint32_t row = 0; row < job.stashed_rows(); ++row)
    rank = std::max(rank, rank_as_padding(program, stash, row));
  for (uint32_t row = job.stashed_rows(); row < job.rows; ++row)
    copy_row(program, stash, job, row, static_cast<uint32_t>(rank), 0, 1);
}

/// One ragged tensor of one batch.
struct StashedTensor {
  std::span<const uint64_t> spans(uint32_t key) const {
    return {stash.spans_of(tensor.first_key + key) + rows.begin, rows.size()};
  }

  uint64_t count_items(FaultWord& fault) const {
    uint64_t items = 0;
    for (uint32_t key = 0; key < tensor.width; ++key) {
      uint64_t before = items;
      for (const uint64_t bits : spans(key)) items += list_length(bits);
      if (items <= tensor.most_items) continue;
      uint32_t row = 0;
      while ((before += list_length(spans(key)[row])) <= tensor.most_items) ++row;
      fault = std::max(
          fault,
          Fault{rows.begin + row, tensor.first_element + key, FaultKind::kOverCapacity}.pack());
      break;
    }
    return items;
  }

  /// Lists that lie end to end in the stash are copied together.
  template <class Offset>
  void write_items(const ProgramView& program, std::span<uint8_t> values, Offset* offsets,
                   const Kernels& kernels) const {
    const auto copy = values.size() >= kSmallestStreamed ? kernels.stream_items : copy_items;
    uint8_t* out = values.data();
    Offset offset = *offsets++ = 0;
    for (uint32_t key = 0; key < tensor.width; ++key) {
      const uint64_t size = size_of(program.elements[tensor.first_element + key].result);
      Range run;
      const auto copy_run = [&] {
        out = copy(stash.items + run.begin, run.size() / size, size, size_of(tensor.dtype), out);
      };
      for (const uint64_t bits : spans(key)) {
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

  /// Each row's ends count from its own first item of the next level, and the batch's from 0.
  template <class Offset>
  void write_ends(Offset* ends, Offset* offsets) const {
    Offset offset = *offsets++ = 0;
    Offset before = *ends++ = 0;
    for (uint32_t key = 0; key < tensor.width; ++key) {
      for (const uint64_t bits : spans(key)) {
        const ListSpan span = ListSpan::unpack(bits);
        *offsets++ = offset += span.length;
        for (uint64_t i = 0; i < span.length; ++i)
          *ends++ = before + load<uint32_t>(stash.items + span.start + 4 * i);
        before = ends[-1];
      }
    }
  }

  const TensorPlan& tensor;
  const Stash& stash;
  Range rows;
};

}  // namespace

void lay_out(const ProgramView& program, const Stash& stash, const SlabJob& job,
             SlabOutcome& outcome, const Kernels& kernels) {
  if (job.stashed_rows() < job.rows) pad(program, stash, job);
  const std::span tensors(program.tensors, program.tensor_count);
  outcome.items.assign(job.batches * tensors.size(), 0);
  for (uint64_t batch = 0; batch < job.batches; ++batch) {
    const Range rows{batch * job.rows, (batch + 1) * job.rows};
    uint64_t* const items = &outcome.items[batch * tensors.size()];
    for (size_t t = 0; t < tensors.size(); ++t) {
      if (tensors[t].is_ragged())
        items[t] = StashedTensor{tensors[t], stash, rows}.count_items(outcome.faults.gather);
    }
    if (judge(program, job, items, outcome.is_stash_full).kind != ListOutcome::Kind::kWritten)
      continue;
    uint8_t* out = job.room + batch * program.batch_bytes;
    for (size_t t = 0; t < tensors.size(); ++t) {
      if (!tensors[t].is_ragged()) continue;
      const StashedTensor stashed{tensors[t], stash, rows};
      const RaggedShape shape(tensors[t], job.rows, items[t]);
      with_size(size_of(tensors[t].offsets_dtype), [&]<class T>(T) {
        T* const offsets = reinterpret_cast<T*>(out + shape.value_bytes);
        if (tensors[t].kind == TensorPlan::Kind::kOffsets)
          return stashed.write_ends(reinterpret_cast<T*>(out), offsets);
        stashed.write_items(program, {out, shape.value_bytes}, offsets, kernels);
      });
      out += shape.bytes;
    }
  }
}

}  // namespace stoker::cpu
