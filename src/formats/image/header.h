#pragma once

#include <optional>

#include "formats/image/jpeg_scan.h"

namespace stoker::image {

enum class Format : uint8_t { kJpeg, kPng };

constexpr size_t kSignatureBytes = 8;
constexpr uint32_t kLongestSide = 65'500;
constexpr uint64_t kMostPixels = uint64_t{1} << 27;

/// What an encoded image shows without being decoded.
struct Header {
  Format format = Format::kJpeg;
  uint32_t width = 0;
  uint32_t height = 0;
  /// As EXIF numbers them, from 1 for upright to 8.
  uint8_t orientation = 1;

  /// It is stored in several passes, so decoding keeps all of it in memory.
  bool has_passes = false;
  /// Set for a Huffman-coded, 8-bit JPEG of one scan, in gray or YCbCr.
  std::optional<JpegScan> scan{};
  /// The values that it stores, over all components.
  uint64_t samples = 0;
};

std::optional<Format> detect(Bytes head);

/// Throws `Malformed` for what is not an image, is truncated, or is above the limits.
Header read_header(Bytes encoded);

}  // namespace stoker::image
