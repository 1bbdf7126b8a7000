#include "loader/tables/slab_lists.h"

namespace stoker {

void lay_out_lists(SlabWork& slab, const Program& program, const Layout& layout, const Share& share,
                   Device& device, BackendWorker& worker) {
  Block& block = slab.block;
  const uint64_t step = slab.first_step;
  const uint64_t dense = program.dense_bytes(slab.batch_rows);
  ListJob job{slab.slot,
              block.data(),
              static_cast<uint32_t>(slab.batch_rows),
              static_cast<uint32_t>(share.batch_rows(step)),
              static_cast<uint32_t>(share.rows_before(step + 1) - share.rows_before(step)),
              block.data() + dense,
              0,
              block.bytes - dense};
  slab.list_items.resize(program.tensors.size());
  // Batches are much alike, so the last one's annex is tried before any is allocated.
  while (true) {
    if (layout.annex_bytes > 0) {
      const uint64_t may_waste = kMostPinnedBeyondBatch - (block.bytes - dense);
      job.room = block.annex ? block.annex->data() : nullptr;
      job.most_bytes = block.annex ? block.annex_bytes : 0;
      job.least_bytes = job.most_bytes - std::min(job.most_bytes, may_waste);
    }
    slab.lists = job.room;
    const ListOutcome outcome = worker.lay_out_lists(job, slab.list_items.data());
    if (outcome.is_final()) return;
    if (outcome.kind == ListOutcome::Kind::kStashFull || outcome.bytes > layout.annex_bytes)
      throw RoomShortfall(Room::kLists, outcome.bytes);
    block.annex.reset();
    block.annex_bytes = std::min(round_up(outcome.bytes, 2 * kMiB), layout.annex_bytes);
    block.annex = device.allocate(Space::kDevice, block.annex_bytes);
  }
}

uint8_t* describe_ragged(const TensorPlan& tensor, uint64_t rows, uint64_t items, uint8_t* data,
                         std::vector<Tensor>& tensors) {
  const RaggedShape shape(tensor, rows, items);
  tensors.push_back({data, tensor.dtype, 1, {static_cast<int64_t>(shape.values), 1, 1, 1}});
  tensors.push_back({data + shape.value_bytes,
                     tensor.offsets_dtype,
                     1,
                     {static_cast<int64_t>(shape.offsets), 1, 1, 1}});
  return data + shape.bytes;
}

}  // namespace stoker
