// A JPEG file. The GPU's decoder must refuse it, or else agree with libjpeg.
#include "jpeg_stages.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr uint64_t kMostDecoded = 1 << 14;
  const Bytes encoded(data, size);
  image::Header header;
  try {
    header = image::read_header(encoded);
  } catch (const Malformed&) {
    return 0;
  }
  if (!header.scan || uint64_t{header.width} * header.height > kMostDecoded) return 0;
  const image::Box box{header.width / 3, header.height / 3, header.width, header.height};
  if (const auto pixels = decode_in_stages<8>(encoded, header, box))
    require(*pixels == decode_with_libjpeg(encoded, header, box), "the pixels are libjpeg's");
  return 0;
}
