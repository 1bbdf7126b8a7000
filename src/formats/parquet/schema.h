#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/thrift.h"
#include "formats/piece.h"
#include "stoker/dtype.h"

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

/// A column as one file stores it.
struct Leaf {
  std::string name;
  /// As `Dataset::schema` shows it.
  std::string type;
  /// What its values load as; nothing if they cannot be loaded.
  std::optional<DType> dtype;
  Physical physical = Physical::kInt32;
  ValueFormat format;
  uint8_t defined_level = 0;
  uint8_t repeated_level = 0;

  bool operator==(const Leaf&) const = default;
};

/// Reads the footer's list of schema elements, and flattens the tree.
std::vector<Leaf> read_schema(ThriftReader& reader);

}  // namespace stoker::parquet
