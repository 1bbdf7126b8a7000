#pragma once

#include "base/cancellation.h"
#include "device/jpeg_decoder.h"

namespace stoker::cpu {

/// Decodes the part of an image that its row needs, a scanline at a time, and writes the row to
/// host memory at `out`. Throws `Malformed`.
void render_image(const ImageJob& job, const PixelFormat& format, uint8_t* out,
                  const CancelFlag& cancelled);

/// A bound on the memory that this takes.
uint64_t render_bytes(const ImageJob& job);

}  // namespace stoker::cpu
