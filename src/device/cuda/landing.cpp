#include "device/cuda/landing.h"

#include <algorithm>

namespace stoker::cuda {

Landing::Landing(const Shape& shape, const DecodeContext& context, const Stream& stream,
                 Meters& meters)
    : shape_(shape),
      context_(context),
      stream_(stream),
      sides_(shape.areas > 1 ? shape.areas : 0),
      index_timer_(Stage::kDecode, meters),
      decode_timer_(Stage::kDecode, meters) {}

Landing::~Landing() {
  for (const Side& side : sides_) cudaStreamSynchronize(side.stream.get());
  cudaStreamSynchronize(stream_.get());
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
    wait_for(side.decoded, side.stream);
    land(side.stream);
    record(side.landed, side.stream);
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
  wait_for(side.landed, stream_);
  decode(landed_);
  record(side.decoded, stream_);
  landed_.count = 0;
}

void Landing::land(const Stream& stream) {
  launch_copy(uploads_, stream.get());
  if (uploads_.total(&Staged::work_bytes) > 0)
    index_timer_.time(stream, [&] { launch_page_indexing(uploads_, stream.get()); });
}

void Landing::decode(const Uploads& uploads) {
  WaveSet waves;
  for (uint32_t i = 0; i < uploads.count; ++i) waves.add(uploads.items[i].staged.waves);
  cudaStream_t stream = stream_.get();
  decode_timer_.time(stream_, [&] {
    for (uint32_t wave = 0; wave < WaveSet::kWaves; ++wave) {
      if (waves.has(wave, WaveStep::kDictionaries))
        launch_pieces(uploads, context_, true, wave, stream);
      if (waves.has(wave, WaveStep::kPieces)) launch_pieces(uploads, context_, false, wave, stream);
      if (waves.has(wave, WaveStep::kPageRows)) launch_page_rows(uploads, context_, wave, stream);
      if (waves.has(wave, WaveStep::kKeeping)) launch_page_keeping(uploads, wave, stream);
    }
  });
}

}  // namespace stoker::cuda
