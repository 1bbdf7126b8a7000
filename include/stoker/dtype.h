#pragma once

#include <cstdint>
#include <string_view>

namespace stoker {

enum class DType : uint8_t {
  kBool,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};

constexpr bool is_float(DType type) { return type >= DType::kFloat16; }
constexpr bool is_signed_integer(DType type) { return type >= DType::kInt8 && !is_float(type); }

constexpr uint32_t size_of(DType type) {
  switch (type) {
    case DType::kBool:
    case DType::kUInt8:
    case DType::kInt8:
      return 1;
    case DType::kUInt16:
    case DType::kInt16:
    case DType::kFloat16:
    case DType::kBFloat16:
      return 2;
    case DType::kUInt32:
    case DType::kInt32:
    case DType::kFloat32:
      return 4;
    default:
      return 8;
  }
}

/// NumPy's name for the type, or "bfloat16".
std::string_view name_of(DType type);
DType parse_dtype(std::string_view name);

}  // namespace stoker
