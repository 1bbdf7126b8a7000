// The Arrow schema that a Parquet footer may hold, before it is put in base 64.
#include "formats/parquet/arrow_schema.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

namespace {

std::string to_base64(Bytes bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const auto at = [&](size_t i) { return i < bytes.size() ? bytes[i] : 0; };
  std::string text;
  for (size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    text += kDigits[(at(bit / 8) << 8 | at(bit / 8 + 1)) >> (10 - bit % 8) & 63];
  }
  return text;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // As in the seed: a number, a list, and a list of lists.
  std::vector<parquet::Leaf> leaves(3);
  for (size_t i = 0; i < leaves.size(); ++i) leaves[i].type.lists.resize(i);
  leaves[0].type.hold(DType::kInt64);
  parquet::add_arrow_types({reinterpret_cast<const char*>(data), size}, leaves);
  parquet::add_arrow_types(to_base64({data, size}), leaves);
  for (size_t i = 0; i < leaves.size(); ++i) {
    require(leaves[i].type.lists.size() == i, "the leaves keep their depth");
  }
  return 0;
}
