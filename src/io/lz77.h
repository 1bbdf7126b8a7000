#pragma once

#include <algorithm>
#include <cstring>

#include "io/codec.h"

// The two operations that Snappy and LZ4 are made of. Each does as much as there is room for, and
// takes that off `length`.
namespace stoker {

inline void copy_literal(uint64_t& length, Bytes& input, Output& output) {
  const auto capacity = static_cast<uint64_t>(output.end - output.at);
  const uint64_t count = std::min({length, capacity, uint64_t{input.size()}});
  if (count == 0) return;
  std::memcpy(output.at, input.data(), count);
  input = input.subspan(count);
  output.at += count;
  length -= count;
}

/// `offset` must be at least 1, and within the history.
inline void copy_match(uint64_t& length, uint64_t offset, Output& output) {
  const uint64_t count = std::min(length, static_cast<uint64_t>(output.end - output.at));
  const uint8_t* from = output.at - offset;
  uint8_t* to = output.at;
  output.at += count;
  length -= count;
  // An overlapping match is periodic, so each step doubles the distance that can be copied.
  while (to < output.at && to - from < 16) {
    std::memmove(to, from, 16);
    to += to - from;
  }
  for (; to < output.at; to += 16, from += 16) std::memcpy(to, from, 16);
}

}  // namespace stoker
