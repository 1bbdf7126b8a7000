#include "loader/records/chunk_writer.h"

#include "base/text.h"
#include "device/cpu/resample.h"
#include "stoker/error.h"

namespace stoker {

ChunkWriter::ChunkWriter(const Shared& shared, uint8_t* row_buffer, std::span<uint8_t> staging,
                         Courier& courier, StageClock& clock)
    : shared_(shared),
      row_buffer_(row_buffer),
      staging_(staging),
      courier_(courier),
      clock_(clock),
      values_(shared.workload.program.slots) {
  const RecordProgram& program = shared.workload.program;
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const RecordProgram::Output& output = program.outputs[i];
    if (output.kind == RecordProgram::Output::Kind::kImage)
      queues_.push_back({&program.images[output.index], i});
  }
}

void ChunkWriter::add(BatchDraft& draft, uint32_t index, const RowTile& tile, bool stand_in) {
  stop_if(shared_.cancelled);
  add_values(draft, index, tile, stand_in);
  for (uint32_t i = 0; i < tile.rows && !queues_.empty(); ++i) {
    stop_if(shared_.cancelled);
    for (Queue& queue : queues_)
      add_image(draft, index + i, tile.places[i].row, tile.at(queue.plan->slot, i), queue);
  }
}

void ChunkWriter::add_values(BatchDraft& draft, uint32_t index, const RowTile& tile,
                             bool stand_in) {
  try {
    draft.write_rows(index, tile, values_, stand_in);
  } catch (const Malformed& error) {
    // Tiles are written column by column, so it takes single rows to find the first at fault.
    for (uint32_t i = 0; i < tile.rows && tile.rows > 1; ++i)
      add_values(draft, index + i, tile.row(i), stand_in);
    throw_row_error(shared_.workload.catalog, shared_.workload.program.slots, tile.places[0],
                    error);
  }
}

void ChunkWriter::add_image(BatchDraft& draft, uint32_t index, uint64_t row, const Cell& value,
                            Queue& queue) {
  const ImagePlan& plan = *queue.plan;
  ImageJob job;
  try {
    job.encoded = encoded_image(value);
    job.header = image::read_header(job.encoded);
  } catch (const Malformed& error) {
    return refuse(draft, index, plan, error);
  }
  if (const ImageSize size = upright_size(plan, job.header);
      !plan.feature.size && size != plan.size) {
    throw DataError(concat(draft.locate(index, plan.slot), ": the image is ", size.height, " by ",
                           size.width, ", but the first is ", plan.size.height, " by ",
                           plan.size.width, ": pass size= to the Image"));
  }
  job.sampling = plan_sampling(plan, job.header, random_at(shared_.key, row));
  job.is_gray = plan.format.channels == 1;
  job.out = draft.image_row(queue.output, index);
  if (plan.feature.decoder == Decoder::kHost || !shared_.decoders.accepts(job)) {
    return decode_on_host(draft, index, plan, job);
  }
  if (job.encoded.size() <= staging_.size() - staged_) {
    uint8_t* const copy = staging_.data() + std::exchange(staged_, staged_ + job.encoded.size());
    std::ranges::copy(job.encoded, copy);
    job.encoded = {copy, job.encoded.size()};
  }
  queue.jobs.push_back(job);
  queue.indices.push_back(index);
}

void ChunkWriter::decode_on_host(BatchDraft& draft, uint32_t index, const ImagePlan& plan,
                                 const ImageJob& job) {
  try {
    const StageClock::Scope decoding(clock_, Stage::kDecode);
    const DecodeGate::Pass room(shared_.gate, cpu::render_footprint(job));
    cpu::render_image(job, plan.format, row_buffer_ != nullptr ? row_buffer_ : job.out,
                      shared_.cancelled);
  } catch (const Malformed& error) {
    return refuse(draft, index, plan, error);
  }
  ++shared_.meters.images_on_host;
  const StageClock::Scope uploading(clock_, Stage::kUpload);
  if (row_buffer_ != nullptr) courier_.copy(job.out, row_buffer_, plan.row_bytes());
}

void ChunkWriter::refuse(BatchDraft& draft, uint32_t index, const ImagePlan& plan,
                         const Malformed& error) const {
  const std::string message = concat(draft.locate(index, plan.slot), ": ", error.what());
  if (!shared_.skips_bad_images) throw DataError(message);
  draft.skip_row(index, message);
}

void ChunkWriter::flush(BatchDraft& draft) {
  const StageClock::Scope decoding(clock_, Stage::kDecode);
  for (const Queue& queue : queues_) {
    for (size_t done = 0; done < queue.jobs.size();) {
      stop_if(shared_.cancelled);
      const auto rest = std::span(queue.jobs).subspan(done);
      const size_t count = shared_.decoders.count_fitting(rest);
      const auto refused = shared_.decoders.decode(rest.first(count), queue.plan->format);
      shared_.meters.images_on_gpu += count - refused.size();
      for (const uint32_t i : refused)
        decode_on_host(draft, queue.indices[done + i], *queue.plan, rest[i]);
      done += count;
    }
  }
  forget();
}

void ChunkWriter::forget() {
  staged_ = 0;
  for (Queue& queue : queues_) {
    queue.jobs.clear();
    queue.indices.clear();
  }
}

}  // namespace stoker
