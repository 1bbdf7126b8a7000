#include "device/gpu/device_staging.h"

#include <algorithm>

namespace stoker::gpu {

DeviceStaging::DeviceStaging(Runtime& runtime, const Shape& shape, const DecodeContext& context,
                             Stream& stream, Meters& meters)
    : shape_(shape),
      context_(context),
      stream_(stream),
      index_timer_(runtime, Stage::kDecode, meters),
      decode_timer_(runtime, Stage::kDecode, meters) {
  while (shape.areas > 1 && sides_.size() < shape.areas) {
    sides_.push_back({runtime.make_stream(), runtime.make_event(Event::Use::kOrdering),
                      runtime.make_event(Event::Use::kOrdering)});
  }
}

DeviceStaging::~DeviceStaging() {
  for (const Side& side : sides_) side.stream->finish();
  stream_.finish();
  index_timer_.collect();
  decode_timer_.collect();
}

void DeviceStaging::add(const Staged& staged) {
  if (used_ + staged.device_bytes() > shape_.area_bytes || staged.follows > launched_) launch();
  uploads_.items[uploads_.count++] = {staged, shape_.memory + area_ * shape_.area_bytes + used_};
  used_ += staged.device_bytes();
  if (uploads_.count == shape_.most_uploads) launch();
}

void DeviceStaging::complete(uint32_t window) {
  const auto has_rows = [&](const Uploads& uploads) {
    return std::any_of(uploads.items, uploads.items + uploads.count,
                       [&](const Upload& upload) { return upload.staged.window == window; });
  };
  if (has_rows(uploads_)) launch();
  if (has_rows(copied_)) decode_copied();
}

void DeviceStaging::launch() {
  if (uploads_.count == 0) return;
  if (sides_.empty()) {
    copy_in(stream_);
    decode(uploads_);
  } else {
    const Side& side = sides_[area_];
    side.stream->wait_for(*side.decoded);
    copy_in(*side.stream);
    side.stream->record(*side.copied);
    decode_copied();
    copied_ = uploads_;
  }
  area_ = (area_ + 1) % shape_.areas;
  launched_ += uploads_.count;
  used_ = uploads_.count = 0;
}

void DeviceStaging::decode_copied() {
  if (copied_.count == 0) return;
  const Side& side = sides_[(area_ + shape_.areas - 1) % shape_.areas];
  stream_.wait_for(*side.copied);
  decode(copied_);
  stream_.record(*side.decoded);
  copied_.count = 0;
}

void DeviceStaging::copy_in(Stream& stream) {
  stream.launch(CopyUploads{uploads_});
  if (uploads_.total(&Staged::work_bytes) == 0) return;
  index_timer_.time(stream, [&] {
    stream.launch(PrepareZstdBlocks{uploads_});
    stream.launch(InflateZstdPages{uploads_});
    stream.launch(IndexPages{uploads_});
  });
}

void DeviceStaging::decode(const Uploads& uploads) {
  PhaseSet phases;
  for (uint32_t i = 0; i < uploads.count; ++i) phases.add(uploads.items[i].staged.phases);
  decode_timer_.time(stream_, [&] {
    for (uint32_t phase = 0; phase < PhaseSet::kPhases; ++phase) {
      if (phases.has(phase, PhaseStep::kDictionaries))
        stream_.launch(DecodeSlices<false>{uploads, context_, true, phase});
      if (phases.has(phase, PhaseStep::kSlices))
        stream_.launch(DecodeSlices<false>{uploads, context_, false, phase});
      if (phases.has(phase, PhaseStep::kPickedSlices))
        stream_.launch(DecodeSlices<true>{uploads, context_, false, phase});
      if (phases.has(phase, PhaseStep::kPageRows))
        stream_.launch(DecodePageRows{uploads, context_, phase});
      if (phases.has(phase, PhaseStep::kKeeping)) stream_.launch(KeepPages{uploads, phase});
    }
  });
}

}  // namespace stoker::gpu
