#include "loader/images/image_writer.h"

#include "base/text.h"
#include "device/cpu/resample.h"
#include "stoker/error.h"

namespace stoker {

Bytes encoded_image(const Cell& cell) {
  if (cell.is_null != 0) throw Malformed("the image is missing");
  return cell.as_string();
}

ImageWriter::ImageWriter(const Shared& shared, uint8_t* row_buffer, std::span<uint8_t> staging,
                         std::unique_ptr<CopyStream> copy_stream, StageClock& clock)
    : shared_(shared),
      row_buffer_(row_buffer),
      staging_(staging),
      copy_stream_(std::move(copy_stream)),
      clock_(clock) {
  for (const ImagePlan& plan : shared.program.images) queues_.push_back({&plan});
}

void ImageWriter::begin(uint8_t* batch, uint64_t rows) {
  forget();
  skipped_.clear();
  for (Queue& queue : queues_)
    queue.tensor = batch + tensor_offset(shared_.program.tensors.data(), queue.plan->tensor, rows);
}

void ImageWriter::add(uint32_t input, const Origin& origin, const Cell& image) {
  stop_if(shared_.cancelled);
  for (Queue& queue : queues_) {
    if (queue.plan->input == input) add(queue, origin, image);
  }
}

void ImageWriter::add(Queue& queue, const Origin& origin, const Cell& image) {
  const ImagePlan& plan = *queue.plan;
  ImageJob job;
  try {
    job.encoded = encoded_image(image);
    job.header = image::read_header(job.encoded);
  } catch (const Malformed& error) {
    return refuse(plan, origin, error);
  }
  if (const ImageSize size = upright_size(plan, job.header);
      !plan.feature.size && size != plan.size) {
    throw DataError(concat(shared_.source.locate(origin.place, plan.input), ": the image is ",
                           size.height, " by ", size.width, ", but the first is ", plan.size.height,
                           " by ", plan.size.width, ": pass size= to the Image"));
  }
  job.sampling = plan_sampling(plan, job.header, random_at(shared_.key, origin.draw));
  job.is_gray = plan.format.channels == 1;
  job.out = queue.tensor + origin.row * plan.row_bytes();
  if (plan.feature.decoder == Decoder::kHost || !shared_.decoders.accepts(job))
    return decode_on_host(plan, origin, job);
  if (job.encoded.size() <= staging_.size() - staged_) {
    uint8_t* const copy = staging_.data() + std::exchange(staged_, staged_ + job.encoded.size());
    std::ranges::copy(job.encoded, copy);
    job.encoded = {copy, job.encoded.size()};
  }
  queue.jobs.push_back(job);
  queue.origins.push_back(origin);
}

void ImageWriter::decode_on_host(const ImagePlan& plan, const Origin& origin, const ImageJob& job) {
  try {
    const StageClock::Scope decoding(clock_, Stage::kDecode);
    const DecodeGate::Pass pass(shared_.gate, cpu::render_bytes(job));
    cpu::render_image(job, plan.format, row_buffer_ != nullptr ? row_buffer_ : job.out,
                      shared_.cancelled);
  } catch (const Malformed& error) {
    return refuse(plan, origin, error);
  }
  ++shared_.meters.images_on_host;
  const StageClock::Scope uploading(clock_, Stage::kUpload);
  if (row_buffer_ != nullptr) copy_stream_->copy(job.out, row_buffer_, plan.row_bytes());
}

void ImageWriter::refuse(const ImagePlan& plan, const Origin& origin, const Malformed& error) {
  const std::string message =
      concat(shared_.source.locate(origin.place, plan.input), ": ", error.what());
  if (!shared_.skips_bad_images) throw DataError(message);
  skipped_.emplace(origin.row, message);
}

void ImageWriter::flush() {
  const StageClock::Scope decoding(clock_, Stage::kDecode);
  for (const Queue& queue : queues_) {
    for (size_t done = 0; done < queue.jobs.size();) {
      stop_if(shared_.cancelled);
      const auto rest = std::span(queue.jobs).subspan(done);
      const size_t count = shared_.decoders.count_fitting(rest);
      const auto refused = shared_.decoders.decode(rest.first(count), queue.plan->format);
      shared_.meters.images_on_gpu += count - refused.size();
      for (const uint32_t i : refused)
        decode_on_host(*queue.plan, queue.origins[done + i], rest[i]);
      done += count;
    }
  }
  forget();
}

SkippedRows ImageWriter::finish() {
  flush();
  const StageClock::Scope uploading(clock_, Stage::kUpload);
  copy_stream_->wait();
  return std::move(skipped_);
}

void ImageWriter::forget() {
  staged_ = 0;
  for (Queue& queue : queues_) {
    queue.jobs.clear();
    queue.origins.clear();
  }
}

}  // namespace stoker
