#include <algorithm>

#include "base/text.h"
#include "dataset/tables/parquet_catalog.h"
#include "dataset/tables/partitions.h"
#include "stoker/error.h"

// How the `key=value` folders of a `ParquetCatalog`'s files become columns.
namespace stoker {
namespace {

/// A column's values in folders, each with the first file that has it.
using Values = std::map<std::string, size_t>;

PartitionType named_type(const std::string& column, const std::string& name) {
  const auto* const found = std::ranges::find(kPartitionTypeNames, name);
  if (found != kPartitionTypeNames.end())
    return static_cast<PartitionType>(found - kPartitionTypeNames.begin());
  throw std::invalid_argument(
      concat("types: column ", quote(column),
             " must be 'string', 'int64', 'float64', 'bool' or 'date', not ", quote(name)));
}

std::optional<Values::value_type> first_misfit(const Values& values, PartitionType type) {
  for (const auto& value : values) {
    if (!suits(value.first, type)) return value;
  }
  return std::nullopt;
}

bool has_integers(const Values& values) {
  bool found = false;
  for (const auto& [text, file] : values) {
    const bool is_plain = plain_integer(text).has_value();
    if (!is_plain && parse_partition_value(text, PartitionType::kFloat64)) return false;
    found |= is_plain;
  }
  return found;
}

/// Takes the type that the user gave for the column, if there is one.
std::optional<PartitionType> take_type(std::map<std::string, std::string>& types,
                                       const ColumnType& column) {
  const auto found = std::ranges::find_if(types, [&](const auto& given) {
    return column.ignores_case ? fold_case(given.first) == fold_case(column.name)
                               : given.first == column.name;
  });
  if (found == types.end()) return std::nullopt;
  return named_type(column.name, types.extract(found).mapped());
}

}  // namespace

// A file that stores a column of a partition's name has the last word on its own rows.
std::map<size_t, Values> ParquetCatalog::add_partitions() {
  std::unordered_map<std::string, size_t> by_name;
  std::unordered_map<std::string, size_t> by_folded_name;
  for (size_t column = 0; column < columns_.size(); ++column) {
    by_name.emplace(columns_[column].name, column);
    by_folded_name.emplace(fold_case(columns_[column].name), column);
  }
  std::map<size_t, Values> all;
  for (size_t file = 0; file < files().size(); ++file) {
    const FileSchema* const schema = file_schemas_[file];
    if (schema == nullptr) continue;
    const std::vector<Partition> partitions = partitions_of(files()[file]);
    // Names that a file has side by side are different columns.
    const auto has_other = [&](size_t column, const std::string& key) {
      const auto place = schema->places.find(column);
      if (place != schema->places.end()) return schema->leaves[place->second].type.name != key;
      return std::ranges::count(partitions, columns_[column].name, &Partition::key) > 0;
    };
    for (const auto& [key, value] : partitions) {
      const auto [named, is_new] = by_name.emplace(key, columns_.size());
      if (is_new) {
        const auto [similar, is_first] = by_folded_name.emplace(fold_case(key), columns_.size());
        if (is_first || has_other(similar->second, key)) {
          if (columns_.size() + 1 >= kMostColumns) throw DataError(name() + ": too many columns");
          columns_.push_back({key});
        } else {
          columns_[named->second = similar->second].ignores_case = true;
        }
      }
      if (schema->places.contains(named->second)) continue;
      Values& values = all[named->second];
      if (value) values.emplace(*value, file);
    }
  }
  return all;
}

void ParquetCatalog::merge_folders(size_t column, const Values& values) {
  ColumnType& stored = columns_[column];
  const std::optional<PartitionType> shown = common_partition_type(values);
  if (!shown) return;
  PartitionType type = stored.is_null() ? *shown : partition_type(stored).value_or(*shown);
  if (first_misfit(values, type)) type = *shown;
  const ColumnType in_folders = partition_column(stored.name, type);
  std::optional<ColumnType> common = common_type(stored, in_folders);
  if (!common) {
    return spoil(
        column, values.begin()->second,
        concat("the schemas disagree: column ", quote(stored.name), " is ", in_folders.item,
               " in folders' names, but other files store it as ", stored.describe()));
  }
  common->ignores_case = stored.ignores_case;
  common->fault = stored.fault;
  stored = std::move(*common);
}

void ParquetCatalog::set_types(const std::map<std::string, std::string>& types) {
  size_t stored = 0;
  for (const FileSchema& schema : schemas_) {
    for (const auto& [column, place] : schema.places) stored = std::max(stored, column + 1);
  }
  columns_.resize(stored);
  std::map<std::string, std::string> unused = types;
  std::vector<std::string> names;
  for (const auto& [column, values] : add_partitions()) {
    if (column < stored) {
      merge_folders(column, values);
      continue;
    }
    ColumnType& known = columns_[column];
    names.push_back(known.name);
    const std::optional<PartitionType> given = take_type(unused, known);
    const std::optional<PartitionType> type = given ? given : common_partition_type(values);
    ColumnType typed = type ? partition_column(known.name, *type) : known;
    typed.ignores_case = known.ignores_case;
    typed.is_inferred = !given;
    typed.has_integers = !given && has_integers(values);
    known = std::move(typed);
    if (const auto misfit = given ? first_misfit(values, *given) : std::nullopt) {
      throw DataError(concat(quote_path(files()[misfit->second].path), ": types= makes column ",
                             quote(known.name), " ", known.item, ", but its folder's value is ",
                             quote(misfit->first)));
    }
  }
  for (const auto& [name, type] : unused) {
    const auto found = std::ranges::find(columns_, name, &ColumnType::name);
    if (found != columns_.end() && found->describe() == type) continue;
    throw std::invalid_argument(
        found != columns_.end()
            ? concat("types: the files store column ", quote(name), " as ", found->describe(),
                     ", and only a partition's type can be set; a feature's dtype= casts numbers")
            : concat("types: there is no partition column ", quote(name),
                     names.empty() ? "" : "; the nearest names are ", nearest_names(name, names)));
  }
}

}  // namespace stoker
