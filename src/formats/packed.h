#pragma once

#include "base/portable.h"
#include "formats/page_slice.h"

namespace stoker {

/// Reads `width` bits, up to 64, least significant first. On the device, `bytes` is word-aligned.
STOKER_SHARED uint64_t read_bits(const uint8_t* bytes, uint32_t offset, uint32_t width) {
  if (width == 0) return 0;
#ifdef __CUDA_ARCH__
  const uint32_t* words = reinterpret_cast<const uint32_t*>(bytes) + offset / 32;
  uint64_t bits = __funnelshift_r(words[0], words[1], offset);
  if (width > 32) bits |= uint64_t{__funnelshift_r(words[1], words[2], offset)} << 32;
#else
  const uint8_t* first = bytes + offset / 8;
  uint64_t bits = load<uint64_t>(first) >> (offset % 8);
  if (width + offset % 8 > 64) bits |= uint64_t{first[8]} << (64 - offset % 8);
#endif
  return bits & (~uint64_t{0} >> (64 - width));
}

/// The integer at `index` in the page slice, which `run` holds.
STOKER_SHARED uint64_t unpack(const uint8_t* bytes, const PackedRun& run, uint32_t index) {
  return run.base + read_bits(bytes, run.bit_offset + (index - run.first) * run.width, run.width);
}

/// The index just past run number `run`, of runs that hold `count` integers.
STOKER_SHARED uint32_t end_of_run(const Encoded& encoded, uint32_t run, uint32_t count) {
  return run + 1 < encoded.run_count ? encoded.runs[run + 1].first : count;
}

/// The integer at `index`, found by a search of the runs.
STOKER_SHARED uint64_t unpack_at(const Encoded& encoded, uint32_t index) {
  const PackedRun* run = encoded.runs;
  for (uint32_t left = encoded.run_count; left > 1;) {
    const uint32_t half = left / 2;
    if (run[half].first <= index) run += half;
    left -= half;
  }
  return unpack(encoded.bytes, *run, index);
}

}  // namespace stoker
