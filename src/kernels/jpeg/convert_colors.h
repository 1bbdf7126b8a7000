#pragma once

#include "kernels/jpeg/decode_blocks.h"

// The third stage: chroma is brought to full size, and YCbCr becomes RGB. The standard leaves the
// roundings open, and these give libjpeg-turbo's results.
namespace stoker::jpeg {

/// One component of four pixels in a row.
struct Quad {
  int32_t levels[4];
};

STOKER_SHARED const uint8_t* sample_row(const Plane& plane, uint32_t y) {
  return plane.samples + (y - 8 * plane.top) * plane.pitch();
}

STOKER_SHARED Quad full_quad(const Plane& plane, uint32_t x, uint32_t y) {
  const auto word = load<uint32_t>(sample_row(plane, y) + (x - 8 * plane.left));
  Quad quad;
  STOKER_UNROLL
  for (uint32_t i = 0; i < 4; ++i) quad.levels[i] = static_cast<int32_t>(word >> 8 * i & 0xff);
  return quad;
}

/// Blending takes three parts of the nearest sample and one of the next, along each axis. Halves
/// are rounded up and down by turns.
STOKER_SHARED Quad chroma_quad(const Plane& plane, uint32_t x, uint32_t y) {
  if (plane.stretch_across == 1 && plane.stretch_down == 1) return full_quad(plane, x, y);
  const uint32_t row = plane.stretch_down == 2 ? y / 2 : y / plane.stretch_down;
  uint32_t next_row = row;
  if (plane.blends_down)
    next_row = y % 2 == 0 ? std::max(row, 1U) - 1 : std::min(row + 1, plane.height - 1);
  const uint8_t* const nearest = sample_row(plane, row);
  const uint8_t* const next = sample_row(plane, next_row);
  const auto blend_down = [&](uint32_t column) {
    const uint32_t at = std::min(column, plane.width - 1) - 8 * plane.left;
    return 3 * nearest[at] + next[at];
  };
  if (!plane.blends_across) {
    Quad quad;
    STOKER_UNROLL
    for (uint32_t i = 0; i < 4; ++i)
      quad.levels[i] = (blend_down((x + i) / plane.stretch_across) + (y % 2 == 0 ? 1 : 2)) >> 2;
    return quad;
  }
  const int32_t before = blend_down(std::max(x / 2, 1U) - 1);
  const int32_t first = blend_down(x / 2);
  const int32_t second = blend_down(x / 2 + 1);
  const int32_t after = blend_down(x / 2 + 2);
  const int32_t even = plane.blends_down ? 8 : 4;
  const int32_t odd = plane.blends_down ? 7 : 8;
  return {{(3 * first + before + even) >> 4, (3 * first + second + odd) >> 4,
           (3 * second + first + even) >> 4, (3 * second + after + odd) >> 4}};
}

/// Converts the quad of that number, with JFIF's weights in 16 bits.
STOKER_SHARED void convert_colors(const Task& task, uint32_t number) {
  const uint32_t x = task.rgb_left + number % task.rgb_quads * 4;
  const uint32_t y = task.rgb_top + number / task.rgb_quads;
  const Quad lumas = full_quad(task.planes[0], x, y);
  Quad blues{{128, 128, 128, 128}};
  Quad reds = blues;
  if (task.plane_count > 1) {
    blues = chroma_quad(task.planes[1], x, y);
    reds = chroma_quad(task.planes[2], x, y);
  }
  uint32_t words[3] = {};
  STOKER_UNROLL
  for (uint32_t i = 0; i < 4; ++i) {
    const int32_t luma = (lumas.levels[i] << 16) + (1 << 15);
    const int32_t blue = blues.levels[i] - 128;
    const int32_t red = reds.levels[i] - 128;
    const int32_t rgb[3] = {luma + 91881 * red, luma - 22554 * blue - 46802 * red,
                            luma + 116130 * blue};
    STOKER_UNROLL
    for (uint32_t c = 0; c < 3; ++c)
      words[(3 * i + c) / 4] |= to_level(rgb[c] >> 16) << 8 * ((3 * i + c) % 4);
  }
  uint8_t* const out = task.rgb + 12 * number;
  STOKER_UNROLL
  for (uint32_t i = 0; i < 3; ++i) store(out + 4 * i, words[i]);
}

}  // namespace stoker::jpeg
