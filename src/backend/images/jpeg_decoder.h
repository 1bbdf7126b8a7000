#pragma once

#include <span>

#include "backend/backend.h"
#include "backend/images/sampling.h"

namespace stoker {

/// An image, and the row of a tensor that it becomes.
struct ImageJob {
  Bytes encoded;
  image::Header header;
  Sampling sampling;
  uint8_t* out = nullptr;
};

/// Decodes JPEGs on a GPU. It is slow to make, so it is allocated and pooled as the memory that it
/// may take.
class JpegDecoder : public Memory {
 public:
  uint8_t* data() const override { return nullptr; }

  /// Returns true once the jobs' rows are complete, or false if it refuses any of them. Threads may
  /// call at once, each with its own scratch and a `slot` below `DecoderShape::kMostCalls`.
  virtual bool decode(std::span<const ImageJob> jobs, const PixelFormat& format, uint8_t* scratch,
                      uint32_t slot) = 0;
};

/// The sizes of a `JpegDecoder`, and so what it can take at once.
struct DecoderShape {
  /// Scratch starts with room for the pixel format and for each image's description.
  static constexpr uint64_t kFormatBytes = 8 * kKiB;
  static constexpr uint64_t kDescriptionBytes = 128;
  /// What nvJPEG's code takes on the device, once for all decoders.
  static constexpr uint64_t kCodeBytes = 22 * kMiB;
  static constexpr uint32_t kMostCalls = 2;

  static uint64_t pitch(const image::Header& header) { return round_up(3 * header.width, 16); }
  static uint64_t pixel_bytes(const image::Header& header) {
    return round_up(pitch(header) * header.height, 256);
  }
  /// A bound on what nvJPEG's CUDA back end allocates for an image.
  static uint64_t core_bytes(const image::Header& header, uint64_t encoded_bytes);

  /// Whether the image is of a kind and size that `space` can be given, memory allowing.
  static bool supports(Space space, const image::Header& header);
  bool accepts(const ImageJob& job) const;
  /// How many of the leading jobs, which it accepts, fit in one call.
  size_t count_fitting(std::span<const ImageJob> jobs) const;

  /// The engines are fastest with one decoder, which the calls in flight share.
  uint32_t decoders_for(uint32_t calls) const {
    return space == Space::kJpegEngines ? std::min(calls, 1U) : calls;
  }
  uint64_t scratch_bytes() const;
  uint64_t library_bytes() const;
  uint64_t host_bytes() const;

  /// `kJpegEngines` or `kJpegCores`.
  Space space = Space::kJpegEngines;
  uint32_t engines = 0;
  uint64_t images = 1;
  /// The longest side that the engines are given, since they keep buffers for it.
  uint64_t side = 0;
  /// Room for the decoded pixels of a call's images, and for their `core_bytes`.
  uint64_t pixel_room = 0;
  uint64_t core_room = 0;
};

}  // namespace stoker
