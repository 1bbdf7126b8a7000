#pragma once

#include <zstd.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/pages/zstd_page.h"

// The bodies of the Zstandard kernels, run on the host. Each buffer has just the size that it is
// promised, so that a sanitizer sees any stray.
namespace stoker::testing {

template <class Memory>
std::unique_ptr<Memory> junk_memory() {
  auto memory = std::make_unique_for_overwrite<Memory>();
  std::memset(static_cast<void*>(memory.get()), 0xf6, sizeof *memory);
  return memory;
}

/// The teams run last first, since none may count on another.
inline void prepare_zstd(const pages::zstd::Frame& frame) {
  namespace zstd = pages::zstd;
  for (uint32_t team = frame.teams(); team-- > 0;) {
    junk_memory<zstd::StateWalker>()->run(Team(zstd::kBlockThreads), frame, team);
    junk_memory<zstd::LiteralDecoder>()->run(frame, team);
  }
}

inline std::optional<std::string> inflate_zstd(const std::string& stored, size_t size) {
  namespace zstd = pages::zstd;
  // Frames start at every alignment.
  const auto begin = static_cast<uint32_t>(size % 5);
  const auto end = static_cast<uint32_t>(begin + stored.size());
  std::vector<uint8_t> input(round_up(end, sizeof(Granule)) + sizeof(Granule), 0xf6);
  std::copy(stored.begin(), stored.end(), input.begin() + begin);
  std::vector<uint8_t> output(size);
  std::vector<uint8_t> scratch(zstd::Frame::scratch_bytes(static_cast<uint32_t>(size)), 0xf6);
  const zstd::Frame frame(input.data(), {begin, end}, output.data(), static_cast<uint32_t>(size),
                          scratch.data());
  prepare_zstd(frame);
  if (!zstd::Inflater(frame, *junk_memory<zstd::Inflater::Memory>()).run()) return std::nullopt;
  return std::string(reinterpret_cast<const char*>(output.data()), size);
}

inline std::optional<std::string> with_libzstd(const std::string& stored, size_t size) {
  std::string text(size, 0);
  if (ZSTD_decompress(text.data(), size, stored.data(), stored.size()) != size) return std::nullopt;
  return text;
}

}  // namespace stoker::testing
