#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "stoker/dtype.h"

namespace stoker {

using Scalar = std::variant<int64_t, uint64_t, double>;

/// What happens to each value, in the order of the members.
struct ValueOptions {
  std::optional<Scalar> fill{};
  std::optional<Scalar> offset{};
  bool log1p = false;
  std::optional<double> mean{};
  std::optional<double> std{};
  std::optional<DType> dtype{};
};

/// Shape (B,).
struct Column {
  std::string name;
  ValueOptions options{};
};

/// Shape (B, columns). An option that a column sets overrides the stack's, except for `dtype`.
struct Stack {
  std::vector<Column> columns;
  ValueOptions options{};
};

/// Shape (B, classes), with a one at `value + offset`.
struct OneHot {
  std::string name;
  int64_t classes = 0;
  int64_t offset = 0;
  DType dtype = DType::kFloat32;
};

/// Shape (B,): false where the column is null.
struct Present {
  std::string name;
};

/// Shape (B,): the row's position in the whole dataset, or -1 for a stand-in row.
struct RowIndex {};

/// Shape (B,): 0 for a stand-in row, else 1.
struct RowMask {
  DType dtype = DType::kFloat32;
};

using Feature = std::variant<Column, Stack, OneHot, Present, RowIndex, RowMask>;

}  // namespace stoker
