// A byte for the codec and the step, two for the size, and a stream. Our Snappy and LZ4 must agree
// with the libraries, wherever they are stopped. So must the GPU's Zstandard and Deflate, if they
// accept.
#include <lz4.h>
#include <snappy.h>

#include "../cpp/decompress.h"
#include "page_stages.h"
#include "support.h"
#include "zstd_stages.h"

using namespace stoker;
using namespace stoker::testing;

namespace {

std::optional<std::string> with_ours(Codec codec, const std::string& stored, size_t size,
                                     size_t step) {
  try {
    return decompress(codec, stored, size, step);
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

std::optional<std::string> with_library(Codec codec, const std::string& stored, size_t size) {
  std::string text(size, 0);
  size_t stated = 0;
  const bool is_sound =
      codec == Codec::kSnappy
          ? snappy::GetUncompressedLength(stored.data(), stored.size(), &stated) &&
                stated == size && snappy::RawUncompress(stored.data(), stored.size(), text.data())
          : LZ4_decompress_safe(stored.data(), text.data(), static_cast<int>(stored.size()),
                                static_cast<int>(size)) == static_cast<int>(size);
  return is_sound ? std::optional(text) : std::nullopt;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr std::array kCodecs = {Codec::kSnappy, Codec::kLz4, Codec::kLz4Hadoop};
  if (size < 4) return 0;
  const Codec codec = kCodecs[data[0] % 3];
  const size_t length = 1 + load<uint16_t>(data + 1);
  const std::string stored(data + 3, data + size);
  if (const auto ours = inflate_zstd(stored, length))
    require(ours == with_libzstd(stored, length), "the GPU's Zstandard is the library's");
  if (const auto ours = inflate_raw(stored, static_cast<uint32_t>(length))) {
    require(ours->first == with_ours(Codec::kGzip, ours->second, length, kMiB),
            "the GPU's Deflate is the host's");
  }
  const auto in_steps = with_ours(codec, stored, length, 2 + data[0] / 3);
  const auto at_once = with_ours(codec, stored, length, kMiB);
  require(!in_steps || !at_once || in_steps == at_once, "stopping changes nothing");
  if (codec == Codec::kLz4Hadoop) return 0;

  const auto expected = with_library(codec, stored, length);
  require(!in_steps || !expected || in_steps == expected, "the bytes are the library's");
  // The LZ4 library lets a match with no offset pass, so it may accept more.
  require(codec != Codec::kSnappy || !expected || (in_steps && at_once), "sound Snappy is read");
  require(codec != Codec::kSnappy || inflate(stored, length) == at_once, "the GPU's way agrees");
  return 0;
}
