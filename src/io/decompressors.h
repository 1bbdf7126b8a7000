#pragma once

#include <memory>

#include "base/portable.h"
#include "io/codec.h"

namespace stoker {

// Our own, because the Snappy and LZ4 libraries cannot stop in the middle of a block.
std::unique_ptr<Decompressor> make_snappy_decompressor();
std::unique_ptr<Decompressor> make_lz4_decompressor(bool hadoop_frames);

/// The size of a gzip decompressor, whatever its stream.
constexpr uint64_t kGzipBytes = 88 * kKiB;

std::unique_ptr<Decompressor> make_gzip_decompressor();
std::unique_ptr<Decompressor> make_zstd_decompressor();
std::unique_ptr<Decompressor> make_brotli_decompressor();

}  // namespace stoker
