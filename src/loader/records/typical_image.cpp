#include "loader/records/typical_image.h"

#include <algorithm>

namespace stoker {

TypicalImage::TypicalImage(const RecordWorkload& workload, DecoderKind kind) {
  struct Sized {
    uint32_t side;
    uint64_t bytes;
  };
  std::vector<Sized> images;
  for (const auto& sample : workload.samples) {
    const auto& taken = kind == DecoderKind::kEngines ? sample.engine_bytes : sample.core_bytes;
    if (taken) images.push_back({sample.longer_side, *taken});
  }
  if (images.empty()) return;
  std::ranges::stable_sort(images, {}, &Sized::side);
  share = static_cast<double>(images.size()) / static_cast<double>(workload.samples.size());
  median_side = round_up(images[(images.size() - 1) / 2].side, 64);
  // The largest tenth are left out, so that a few huge images do not size everything.
  images.resize(images.size() - images.size() / 10);
  large_side = round_up(images.back().side, 64);
  bytes = 0;
  for (const Sized& image : images) {
    bytes += divide_up(image.bytes, images.size());
    most_bytes = std::max(most_bytes, image.bytes);
  }
}

}  // namespace stoker
