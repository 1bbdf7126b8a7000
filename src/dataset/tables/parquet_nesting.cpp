#include <algorithm>
#include <set>

#include "base/text.h"
#include "dataset/tables/parquet_catalog.h"
#include "stoker/error.h"

// How the structs and lists of a `ParquetCatalog`'s files are matched, where they differ.
namespace stoker {
namespace {

/// A list is known by its name and level, since a list of lists has one name.
using ListName = std::pair<std::string_view, size_t>;

ListName list_around(const parquet::Leaf& leaf, size_t level) {
  return {std::string_view(leaf.type.name).substr(0, leaf.list_names[level]), level};
}

}  // namespace

// Writers that infer types make a struct of nothing but nulls, or a list that is always empty, a
// column with no fields.
void ParquetCatalog::drop_placeholders() {
  std::set<std::string_view> structs;
  for (const FileSchema& schema : schemas_) {
    for (const parquet::Leaf& leaf : schema.leaves) {
      for (const uint32_t length : leaf.struct_names)
        structs.insert(std::string_view(leaf.type.name).substr(0, length));
    }
  }
  constexpr size_t kDropped = SIZE_MAX;
  std::vector<size_t> numbers;
  std::vector<ColumnType> kept;
  for (size_t column = 0; column < columns_.size(); ++column) {
    const ColumnType& type = columns_[column];
    const bool is_struct = structs.contains(type.name);
    numbers.push_back(is_struct && type.is_null() ? kDropped : kept.size());
    if (numbers.back() == kDropped) continue;
    if (is_struct) {
      warn(concat(origins_[column], ": column ", quote(type.name), " is ", type.describe(),
                  " here, but has fields in other files, where it loads as null"));
    }
    kept.push_back(type);
  }
  columns_ = std::move(kept);
  for (FileSchema& schema : schemas_) {
    for (const auto& [column, leaf] : std::exchange(schema.places, {})) {
      if (numbers[column] != kDropped) schema.places.emplace(numbers[column], leaf);
    }
  }
}

void ParquetCatalog::find_guides() {
  std::map<size_t, const parquet::Leaf*> whole;
  for (const FileSchema& schema : schemas_) {
    for (const auto& [column, place] : schema.places) {
      const size_t depth = schema.leaves[place].item_levels.size();
      if (depth > 0 && depth == columns_[column].lists.size())
        whole.emplace(column, &schema.leaves[place]);
    }
  }
  for (FileSchema& schema : schemas_) {
    // For each of the file's lists, the leaf in it that is likely the quickest to read.
    std::map<ListName, size_t> lists;
    const auto cost = [&](size_t place) {
      return std::pair(schema.leaves[place].item_levels.size(),
                       schema.leaves[place].type.is_string);
    };
    for (size_t place = 0; place < schema.leaves.size(); ++place) {
      for (size_t level = 0; level < schema.leaves[place].item_levels.size(); ++level) {
        size_t& best = lists.emplace(list_around(schema.leaves[place], level), place).first->second;
        if (cost(place) < cost(best)) best = place;
      }
    }
    for (const auto& [column, leaf] : whole) {
      const size_t depth = leaf->item_levels.size();
      const auto own = schema.places.find(column);
      const size_t own_depth = own != schema.places.end() ? cost(own->second).first : 0;
      if (own_depth == depth) continue;
      for (size_t shared = depth; shared > 0; --shared) {
        const auto found = lists.find(list_around(*leaf, shared - 1));
        if (found == lists.end()) continue;
        schema.places[column] = found->second;
        schema.shared_lists[column] = shared;
        const std::vector<uint32_t>& sizes = schema.leaves[found->second].type.lists;
        for (size_t level = 0; level < shared; ++level) {
          if (columns_[column].lists[level] != sizes[level]) columns_[column].lists[level] = 0;
        }
        break;
      }
      if (own_depth == 0 || schema.shared_lists.contains(column)) continue;
      const size_t file = std::ranges::find(file_schemas_, &schema) - file_schemas_.begin();
      throw DataError(concat(quote_path(files()[file].path), ": the schemas disagree: column ",
                             quote(leaf->type.name),
                             " lies in other lists here than in the other files"));
    }
  }
}

}  // namespace stoker
