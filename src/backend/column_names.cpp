#include "backend/column_names.h"

#include <stdexcept>

#include "backend/value_plan.h"
#include "base/text.h"

namespace stoker {

ColumnNames::ColumnNames(const std::vector<ColumnType>& columns, std::string caveat)
    : columns_(columns), caveat_(std::move(caveat)) {
  for (size_t i = 0; i < columns.size(); ++i) by_name_.emplace(columns[i].name, i);
}

size_t ColumnNames::find(const std::string& name) const {
  if (const auto found = by_name_.find(name); found != by_name_.end()) {
    const ColumnType& column = columns_[found->second];
    if (column.dtype) return found->second;
    refuse_column(name, concat("its type, ", column.describe(), ", cannot be loaded as it is ",
                               "stored; name the other columns in features"));
  }
  std::vector<std::string> names;
  std::vector<std::string> fields;
  for (const ColumnType& column : columns_) {
    (column.name.starts_with(name + '.') ? fields : names).push_back(column.name);
  }
  if (!fields.empty())
    refuse_column(name, "name its fields, such as " + nearest_names(name, fields));
  throw std::invalid_argument(
      concat("there is no column ", quote(name), "; ",
             names.empty() ? "the dataset has none" : "the nearest names are ",
             nearest_names(name, names), caveat_));
}

}  // namespace stoker
