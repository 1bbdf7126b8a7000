#pragma once

#include "formats/column_type.h"
#include "stoker/filter.h"

// Where the literals of a condition lie among a column's values. Both functions throw
// `std::invalid_argument` for a literal of the wrong type.
namespace stoker {

/// The keys from `first` up to `end` are those of the values that equal a literal. There are none
/// if it lies between two values, and they may be beyond those of the column's type.
struct EqualKeys {
  __int128 first = 0;
  __int128 end = 0;
};

/// For a column of numbers, whose keys are those of `order_key`. Nothing for NaN.
std::optional<EqualKeys> equal_keys(const ColumnType& column, const Literal& literal);

/// For a column of strings.
const std::string& string_of(const ColumnType& column, const Literal& literal);

}  // namespace stoker
