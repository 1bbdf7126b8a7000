#include "loader/batch_writer.h"

#include "stoker/error.h"

namespace stoker {

void BatchWriter::gather(Task& task, Reader& reader) {
  task_ = &task;
  if (images_ != nullptr) images_->begin(task.slab->block.data(), task.slab->job.batch_rows);
  reader.take(*task.window, task.rows, *this);
  if (images_ != nullptr) task.skipped = images_->finish();
}

void BatchWriter::take_columns(uint32_t first, uint32_t window, RowSelection rows,
                               std::span<const RowPlace> places) {
  const SlabWork& slab = *task_->slab;
  const uint32_t slab_row = task_->slab_row + first;
  for (uint32_t i = 0; i < rows.rows && !places.empty(); ++i)
    windows_.offsets(slab.job.slot)[slab_row + i] = places[rows.entry(i)].offset;
  worker_.gather(
      {rows, window, slab.job.slot, slab_row, slab.block.data(), slab.job.batch_rows, slab.rows});
}

void BatchWriter::finish(SlabWork& slab) {
  SlabJob& job = slab.job;
  job.slab = slab.block.data();
  if (!slab.skipped.empty()) replace_skipped_rows(slab);
  if (layout_.annex_bytes > 0) return lay_out_in_annex(slab);
  job.room = job.slab + program_.dense_bytes(job.batch_rows);
  job.most_bytes = layout_.shape.list_room;
  worker_.finish_slab(job);
}

// Each takes the place of the good row before it, or else of the first.
void BatchWriter::replace_skipped_rows(const SlabWork& slab) {
  const SkippedRows& skipped = slab.skipped;
  uint32_t good = 0;
  while (skipped.contains(good)) ++good;
  if (good == slab.job.rows)
    throw DataError(skipped.begin()->second + ", and its batch has no good row to stand in");
  for (const auto& [row, error] : skipped) {
    if (row > good && !skipped.contains(row - 1)) good = row - 1;
    worker_.replace_row(slab.job, row, good);
  }
}

// Batches are much alike, so the last one's annex is tried before any is allocated.
void BatchWriter::lay_out_in_annex(SlabWork& slab) {
  Block& block = slab.block;
  SlabJob& job = slab.job;
  const ProgramView program(program_, layout_.window, 0);
  const uint64_t may_waste =
      kMostPinnedBeyondBatch - (block.bytes - program_.dense_bytes(job.batch_rows));
  while (true) {
    job.room = block.annex ? block.annex->data() : nullptr;
    job.most_bytes = block.annex ? block.annex_bytes : 0;
    job.least_bytes = job.most_bytes - std::min(job.most_bytes, may_waste);
    worker_.finish_slab(job);
    const SlabOutcome& outcome = slab.outcome.emplace(worker_.await_slab(job));
    const ListOutcome lists = judge(program, job, outcome.items.data(), outcome.is_stash_full);
    if (lists.kind != ListOutcome::Kind::kWrongRoom || lists.bytes > layout_.annex_bytes) return;
    block.annex.reset();
    block.annex_bytes = std::min(round_up(lists.bytes, 2 * kMiB), layout_.annex_bytes);
    block.annex = device_.allocate(Space::kDevice, block.annex_bytes);
  }
}

}  // namespace stoker
