#pragma once

#include <memory>

#include "io/codec.h"

namespace stoker {

// Our own, because the Snappy and LZ4 libraries cannot stop in the middle of a block.
std::unique_ptr<Decompressor> make_snappy_decompressor();
std::unique_ptr<Decompressor> make_lz4_decompressor(bool hadoop_frames);

std::unique_ptr<Decompressor> make_gzip_decompressor();
std::unique_ptr<Decompressor> make_zstd_decompressor();
std::unique_ptr<Decompressor> make_brotli_decompressor();

}  // namespace stoker
