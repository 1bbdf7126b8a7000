#pragma once

#include <vector>

#include "formats/levels_and_values.h"
#include "formats/parquet/thrift.h"

namespace stoker::parquet {

enum class Physical : uint8_t {
  kBoolean,
  kInt32,
  kInt64,
  kInt96,
  kFloat,
  kDouble,
  kByteArray,
  kFixedByteArray,
};

constexpr uint32_t kDeepestSchema = 100;

struct Leaf : StoredColumn {
  Physical physical = Physical::kInt32;
  /// Of numbers.
  ValueFormat format{.file_size = 4, .size = 4};
  /// Of fixed-length byte arrays.
  uint32_t fixed_length = 0;
  /// How much of its name is that of each list around it, and of each struct or map. These serve to
  /// match files, and are not in stored metadata.
  std::vector<uint32_t> list_names{};
  std::vector<uint32_t> struct_names{};

  bool operator==(const Leaf&) const = default;
};

/// Reads the footer's list of schema elements, and flattens the tree.
std::vector<Leaf> read_schema(ThriftReader& reader);

}  // namespace stoker::parquet
