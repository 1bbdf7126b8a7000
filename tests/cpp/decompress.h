#pragma once

#include <string>
#include <vector>

#include "base/host_memory.h"
#include "io/codec.h"

namespace stoker::testing {

/// Offers input and output space `step` bytes at a time, with only `history` bytes of earlier
/// output.
inline std::string decompress(Codec codec, const std::string& stored, size_t size, size_t step,
                              size_t history = 65'536) {
  const auto decompressor = make_decompressor(codec);
  decompressor->reset(stored.size(), size);
  std::vector<uint8_t> out(size + HostBuffer::kPadding);
  size_t consumed = 0;
  size_t written = 0;
  while (written < size || consumed < stored.size() || !decompressor->at_boundary()) {
    // A copy of the exact size lets the sanitizer see a read past the end.
    const std::string part = stored.substr(consumed, step + 8);
    const std::vector<uint8_t> offered(part.begin(), part.end());
    Bytes input(offered);
    Output output{&out[written - std::min(written, history)], &out[written],
                  &out[std::min(size, written + step)]};
    decompressor->run(input, output);
    if (input.size() == offered.size() && output.at == &out[written]) throw Truncated();
    consumed += offered.size() - input.size();
    written = output.at - out.data();
  }
  return {out.begin(), out.begin() + static_cast<ptrdiff_t>(size)};
}

}  // namespace stoker::testing
