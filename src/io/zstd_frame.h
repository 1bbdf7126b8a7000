#pragma once

#include <cstdint>
#include <span>

namespace stoker {

/// Whether these bytes start a Zstandard frame that has no checksum and names no dictionary.
constexpr bool is_plain_frame(std::span<const uint8_t> head) {
  constexpr uint8_t kReservedChecksumOrDictionary = 0x0f;
  return head.size() > 4 && head[0] == 0x28 && head[1] == 0xb5 && head[2] == 0x2f &&
         head[3] == 0xfd && (head[4] & kReservedChecksumOrDictionary) == 0;
}

}  // namespace stoker
