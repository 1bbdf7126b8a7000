#pragma once

#include <memory>

#include "formats/image/header.h"

namespace stoker::image {

/// The pixels in columns [left, right) of rows [top, bottom).
struct Box {
  uint32_t left = 0;
  uint32_t top = 0;
  uint32_t right = 0;
  uint32_t bottom = 0;
};

/// Decodes a box of an image on the host, a row at a time. Everything throws `Malformed`.
class Scanlines {
 public:
  Scanlines() = default;
  Scanlines(const Scanlines&) = delete;
  Scanlines& operator=(const Scanlines&) = delete;
  virtual ~Scanlines() = default;

  /// Writes the box's next row as RGB.
  virtual void read(uint8_t* rgb) = 0;
  /// After the last row, checks what is left to check.
  virtual void finish() = 0;
};

std::unique_ptr<Scanlines> open_scanlines(Bytes encoded, const Header& header, const Box& box);

/// A bound on the memory that those take.
uint64_t scanlines_bytes(const Header& header);

}  // namespace stoker::image
