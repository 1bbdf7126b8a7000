#include "io/codec.h"

#include <algorithm>
#include <bit>

#include "base/portable.h"
#include "io/decompressors.h"

namespace stoker {
namespace {

// RFC 8878, section 3.1.1.1.
constexpr uint8_t kZstdSingleSegment = 0x20;
constexpr uint8_t kZstdHasChecksum = 0x04;

uint64_t zstd_window(Bytes head, uint64_t size) {
  if (head.size() < 6 || (head[4] & kZstdSingleSegment) != 0) return size;
  const uint64_t base = uint64_t{1} << (10 + (head[5] >> 3));
  return std::min(size, base + base / 8 * (head[5] & 7));
}

// RFC 7932, section 9.1. The decoder's ring buffer grows by doubling, up to the window.
uint64_t brotli_window(Bytes head, uint64_t size) {
  const int bits = head.empty() || (head[0] & 1) == 0 ? 16 : 17 + ((head[0] >> 1) & 7);
  return std::min(uint64_t{1} << bits, std::bit_ceil(size));
}

}  // namespace

std::unique_ptr<Decompressor> make_decompressor(Codec codec) {
  switch (codec) {
    case Codec::kSnappy:
      return make_snappy_decompressor();
    case Codec::kGzip:
      return make_gzip_decompressor();
    case Codec::kBrotli:
      return make_brotli_decompressor();
    case Codec::kZstd:
      return make_zstd_decompressor();
    case Codec::kLz4:
    case Codec::kLz4Hadoop:
      return make_lz4_decompressor(codec == Codec::kLz4Hadoop);
    default:
      throw Malformed("LZO compression is not supported");
  }
}

uint64_t history_bytes(Codec codec) {
  const bool own = codec == Codec::kSnappy || codec == Codec::kLz4 || codec == Codec::kLz4Hadoop;
  return own ? 64 * kKiB : 0;
}

uint64_t decompressor_bytes(Codec codec, Bytes head, uint64_t size, bool in_pieces) {
  switch (codec) {
    case Codec::kGzip:
      return kGzipBytes;
    case Codec::kZstd:
      // The context; then the window, and a block each of input, output and literals.
      return 160 * kKiB + (in_pieces ? zstd_window(head, size) + 384 * kKiB : 0);
    case Codec::kBrotli:
      // Huffman tables for typical streams; the old ring buffer lives on while it doubles.
      return 256 * kKiB + brotli_window(head, size) * 3 / 2;
    default:
      return 0;
  }
}

bool ends_in_checksum(Codec codec, Bytes head) {
  return codec == Codec::kGzip ||
         (codec == Codec::kZstd && head.size() > 4 && (head[4] & kZstdHasChecksum) != 0);
}

}  // namespace stoker
