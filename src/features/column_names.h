#pragma once

#include <unordered_map>

#include "formats/column_type.h"
#include "stoker/features.h"

namespace stoker {

/// Finds the columns that features name.
class ColumnNames {
 public:
  /// `caveat` ends the message for a name that is not there.
  ColumnNames(const std::vector<ColumnType>& columns, std::string caveat);

  const ColumnType& operator[](size_t column) const { return columns_[column]; }
  /// The column's type, as it is decoded for a feature with these options.
  ColumnType read_for(size_t column, const ValueOptions& value) const;
  bool has(const std::string& name) const { return look_up(name).has_value(); }
  /// Throws `std::invalid_argument` unless there is such a column, and it can be loaded; or a
  /// `DataError` for the column's fault.
  size_t find(const std::string& name) const;

 private:
  std::optional<size_t> look_up(const std::string& name) const;

  const std::vector<ColumnType>& columns_;
  std::string caveat_;
  std::unordered_map<std::string_view, size_t> by_name_;
  std::unordered_map<std::string, size_t> by_folded_name_;
};

}  // namespace stoker
