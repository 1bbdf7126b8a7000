#pragma once

#include "device/jpeg_decoder.h"
#include "loader/records/record_workload.h"

namespace stoker {

/// What a workload's sample shows of the images that one kind of decoder can take.
struct TypicalImage {
  TypicalImage(const RecordWorkload& workload, DecoderKind kind);

  /// Of all the images.
  double share = 0;
  /// Their longer sides, rounded up as the engines' buffers are.
  uint64_t median_side = 256;
  uint64_t large_side = 256;
  /// The mean and the greatest of their `DecoderShape::image_bytes`.
  uint64_t bytes = 256 * kKiB;
  uint64_t most_bytes = 0;
};

}  // namespace stoker
