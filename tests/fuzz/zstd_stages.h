#pragma once

#include <zstd.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/zstd/inflater.h"

// The body of the Zstandard kernel, run on the host. Each buffer has just the size that it is
// promised, so that a sanitizer sees any stray.
namespace stoker::testing {

inline std::optional<std::string> inflate_zstd(const std::string& stored, size_t size) {
  using pages::zstd::Inflater;
  // Frames start at every alignment.
  const auto begin = static_cast<uint32_t>(size % 5);
  const auto end = static_cast<uint32_t>(begin + stored.size());
  std::vector<uint8_t> input(round_up(end, sizeof(Granule)) + sizeof(Granule), 0xf6);
  std::copy(stored.begin(), stored.end(), input.begin() + begin);
  std::vector<uint8_t> output(size);
  std::vector<uint8_t> scratch(Inflater::scratch_bytes(static_cast<uint32_t>(size)));
  const auto memory = std::make_unique_for_overwrite<Inflater::Memory>();
  std::memset(memory.get(), 0xf6, sizeof *memory);
  Inflater inflater(input.data(), begin, end, output.data(), static_cast<uint32_t>(size),
                    scratch.data(), *memory);
  if (!inflater.run()) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(output.data()), size);
}

inline std::optional<std::string> with_libzstd(const std::string& stored, size_t size) {
  std::string text(size, 0);
  if (ZSTD_decompress(text.data(), size, stored.data(), stored.size()) != size) return std::nullopt;
  return text;
}

}  // namespace stoker::testing
