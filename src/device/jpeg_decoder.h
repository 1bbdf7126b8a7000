#pragma once

#include <span>

#include "device/backend.h"
#include "features/sampling.h"

namespace stoker {

/// An image, and the row of a tensor that it becomes.
struct ImageJob {
  Bytes encoded;
  image::Header header;
  Sampling sampling;
  bool is_gray = false;
  uint8_t* out = nullptr;
};

/// Decodes JPEGs on a GPU. It may be slow to make, so it is pooled.
class JpegDecoder {
 public:
  JpegDecoder() = default;
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  virtual ~JpegDecoder() = default;

  /// Completes the jobs' rows, but for those that it refuses, whose numbers it returns. Threads may
  /// call at once, each with its own scratch and a `call_index` below `DecoderShape::kMostCalls`.
  virtual std::vector<uint32_t> decode(std::span<const ImageJob> jobs, const PixelFormat& format,
                                       uint8_t* scratch, uint32_t call_index) = 0;
};

/// The sizes of a `JpegDecoder`, and so what it can take at once.
struct DecoderShape {
  static constexpr uint32_t kMostCalls = 8;
  static constexpr uint64_t kMostImages = 256;
  /// Scratch starts with room for the pixel format and for each image's description.
  static constexpr uint64_t kFormatBytes = 8 * kKiB;
  static constexpr uint64_t kDescriptionBytes = 512;
  /// The cores' decoder uploads what lies between two files, up to this much, to save a copy.
  static constexpr uint64_t kLongestGap = 2 * kKiB;
  static constexpr uint64_t kCorePinnedBytes = 2 * kMiB;

  /// Of the RGB that the engines write.
  static uint64_t pitch(const image::Header& header) { return round_up(3 * header.width, 16); }

  /// Whether the image is of a sort and size that such a decoder can be given, memory allowing.
  static bool supports(DecoderKind kind, const ImageJob& job);
  /// The scratch that an image which is supported takes.
  static uint64_t image_bytes(DecoderKind kind, const ImageJob& job);

  bool accepts(const ImageJob& job) const;
  /// How many of the leading jobs, which it accepts, fit in one call.
  size_t count_fitting(std::span<const ImageJob> jobs) const;

  /// For each call in flight.
  uint64_t scratch_bytes() const;
  /// What the decoder itself takes: on the device, there for its code, and on the host.
  uint64_t library_bytes() const;
  uint64_t code_bytes() const;
  uint64_t host_bytes() const;

  DecoderKind kind = DecoderKind::kEngines;
  uint32_t engines = 0;
  uint64_t images = 1;
  /// The longest side that there is room for. The engines keep buffers for it, and take no more.
  uint64_t side = 0;
  /// For the `image_bytes` of a call.
  uint64_t image_capacity = 0;
};

}  // namespace stoker
