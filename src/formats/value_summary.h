#pragma once

#include <utility>

#include "formats/column_type.h"
#include "formats/page_slice.h"
#include "stoker/dataset.h"

namespace stoker {

/// What metadata says about a column's values in some rows. By default, nothing.
struct ValueSummary {
  Range rows;
  bool may_have_nulls = true;
  bool may_have_values = true;
  /// Matters only for floats. The bounds leave NaNs out.
  bool may_have_nans = true;
  /// No value is below the first or above the second. Each is a string, or a number's stored bytes.
  std::optional<std::pair<std::string, std::string>> bounds{};
};

struct ColumnSummary {
  /// Of the bounds. The dataset's column may be wider.
  ColumnType type{};
  ValueFormat format{};
  /// In order, and with no gaps.
  std::vector<ValueSummary> runs{};
};

/// For rows that all have this number, which is the bits of `type`'s dtype.
inline ValueSummary constant_summary(Range rows, const ColumnType& type, uint64_t bits) {
  const std::string bytes(reinterpret_cast<const char*>(&bits), size_of(type.item_dtype()));
  return {rows, false, true, false, {{bytes, bytes}}};
}

}  // namespace stoker
