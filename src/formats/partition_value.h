#pragma once

#include <optional>
#include <string_view>

#include "formats/column_type.h"

// The values of `key=value` folders, as Hive, Spark, Arrow and DuckDB write them.
namespace stoker {

enum class PartitionType : uint8_t { kString, kInt64, kFloat64, kBool, kDate };

/// In the order of `PartitionType`.
constexpr std::array<std::string_view, 5> kPartitionTypeNames{"string", "int64", "float64", "bool",
                                                              "date"};

/// Nothing unless the integer would be written in just this way: "7", but not "007" or "+7".
/// It may be an int64 or a uint64.
std::optional<__int128> plain_integer(std::string_view text);

PartitionType infer_partition_type(std::string_view text);

/// The bits of a number of that type, which is not `kString`. It may have leading zeros.
std::optional<int64_t> parse_partition_value(std::string_view text, PartitionType type);

ColumnType partition_column(std::string name, PartitionType type);

}  // namespace stoker
