#include "stoker/dtype.h"

#include <array>
#include <stdexcept>

#include "base/text.h"

namespace stoker {
namespace {

constexpr std::array<std::string_view, 13> kNames = {
    "bool",  "uint8", "uint16",  "uint32",   "uint64",  "int8",   "int16",
    "int32", "int64", "float16", "bfloat16", "float32", "float64"};

}  // namespace

std::string_view name_of(DType type) { return kNames.at(static_cast<size_t>(type)); }

DType parse_dtype(std::string_view name) {
  std::string known;
  for (size_t i = 0; i < kNames.size(); ++i) {
    if (kNames[i] == name) return static_cast<DType>(i);
    known += concat(i == 0 ? "" : ", ", kNames[i]);
  }
  throw std::invalid_argument(concat("dtype ", quote(name), " is not one of ", known));
}

}  // namespace stoker
