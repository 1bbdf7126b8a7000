#include "formats/image/scanlines.h"

#include "base/portable.h"
#include "formats/image/readers.h"

namespace stoker::image {

std::unique_ptr<Scanlines> open_scanlines(Bytes encoded, const Header& header, const Box& box) {
  return header.format == Format::kJpeg ? open_jpeg(encoded, header, box)
                                        : open_png(encoded, header, box);
}

uint64_t scanlines_bytes(const Header& header) {
  // Tables, and a strip of blocks with its neighbours. A JPEG's passes keep 16-bit coefficients.
  const uint64_t strip = 128 * kKiB + uint64_t{header.width} * 192;
  if (!header.has_passes) return strip;
  return strip + (header.format == Format::kJpeg ? 2 : 1) * header.samples;
}

}  // namespace stoker::image
