#include "device/gpu/landing.h"

#include <algorithm>

namespace stoker::gpu {

Landing::Landing(Runtime& runtime, const Shape& shape, const DecodeContext& context, Stream& stream,
                 Meters& meters)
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

Landing::~Landing() {
  for (const Side& side : sides_) side.stream->finish();
  stream_.finish();
  index_timer_.collect();
  decode_timer_.collect();
}

void Landing::add(const Staged& staged) {
  if (used_ + staged.device_bytes() > shape_.area_bytes || staged.follows > launched_) launch();
  uploads_.items[uploads_.count++] = {staged, shape_.memory + area_ * shape_.area_bytes + used_};
  used_ += staged.device_bytes();
  if (uploads_.count == shape_.most_uploads) launch();
}

void Landing::complete(uint32_t window) {
  const auto has_rows = [&](const Uploads& uploads) {
    return std::any_of(uploads.items, uploads.items + uploads.count,
                       [&](const Upload& upload) { return upload.staged.window == window; });
  };
  if (has_rows(uploads_)) launch();
  if (has_rows(landed_)) decode_landed();
}

void Landing::launch() {
  if (uploads_.count == 0) return;
  if (sides_.empty()) {
    land(stream_);
    decode(uploads_);
  } else {
    const Side& side = sides_[area_];
    side.stream->wait_for(*side.decoded);
    land(*side.stream);
    side.stream->record(*side.landed);
    decode_landed();
    landed_ = uploads_;
  }
  area_ = (area_ + 1) % shape_.areas;
  launched_ += uploads_.count;
  used_ = uploads_.count = 0;
}

void Landing::decode_landed() {
  if (landed_.count == 0) return;
  const Side& side = sides_[(area_ + shape_.areas - 1) % shape_.areas];
  stream_.wait_for(*side.landed);
  decode(landed_);
  stream_.record(*side.decoded);
  landed_.count = 0;
}

void Landing::land(Stream& stream) {
  stream.launch(CopyUploads{uploads_});
  if (uploads_.total(&Staged::work_bytes) == 0) return;
  index_timer_.time(stream, [&] {
    stream.launch(InflateZstdPages{uploads_});
    stream.launch(IndexPages{uploads_});
  });
}

void Landing::decode(const Uploads& uploads) {
  WaveSet waves;
  for (uint32_t i = 0; i < uploads.count; ++i) waves.add(uploads.items[i].staged.waves);
  decode_timer_.time(stream_, [&] {
    for (uint32_t wave = 0; wave < WaveSet::kWaves; ++wave) {
      if (waves.has(wave, WaveStep::kDictionaries))
        stream_.launch(DecodePieces{uploads, context_, true, wave});
      if (waves.has(wave, WaveStep::kPieces))
        stream_.launch(DecodePieces{uploads, context_, false, wave});
      if (waves.has(wave, WaveStep::kPageRows))
        stream_.launch(DecodePageRows{uploads, context_, wave});
      if (waves.has(wave, WaveStep::kKeeping)) stream_.launch(KeepPages{uploads, wave});
    }
  });
}

}  // namespace stoker::gpu
