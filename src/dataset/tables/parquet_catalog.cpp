#include "dataset/tables/parquet_catalog.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "dataset/scan_files.h"
#include "dataset/tables/partitions.h"
#include "stoker/error.h"

namespace stoker {

ParquetCatalog::ParquetCatalog(const std::vector<FoundFile>& found,
                               const std::function<void()>& poll) {
  std::vector<parquet::Leaf> first_leaves;
  const auto scan = [](const File& file, DataFile& /*known*/, const CancelFlag& /*cancelled*/) {
    return parquet::read_footer(file);
  };
  scan_files(found, poll, scan, [&](DataFile file, parquet::Footer footer) {
    if (files().empty()) first_leaves = footer.leaves;
    add(std::move(file), footer);
  });
  if (schemas_.empty()) file_schemas_[0] = &adopt(std::move(first_leaves), found[0].path);
  add_partitions();
  if (schemas_.size() == 1) return;
  drop_placeholders();
  find_guides();
}

void ParquetCatalog::add(DataFile file, parquet::Footer& footer) {
  uint64_t end = rows();
  for (parquet::RowGroup& group : footer.groups) {
    if (group.rows >= kMostRows - end) throw DataError(quote_path(file.path) + ": too many rows");
    groups_.push_back(
        {{end, end + group.rows}, files().size(), std::move(group.chunks), group.offset_indexes});
    end += group.rows;
  }
  // With no values to go by, writers guess at types: pandas would turn int64 ids into floats.
  file_schemas_.push_back(end > rows() ? &adopt(std::move(footer.leaves), file.path) : nullptr);
  file.hash = footer.hash;
  add_file(std::move(file), end - rows());
}

const ParquetCatalog::FileSchema& ParquetCatalog::adopt(std::vector<parquet::Leaf> leaves,
                                                        const std::string& path) {
  constexpr size_t kMostCompared = 64;
  for (size_t i = 1; i <= std::min(kMostCompared, schemas_.size()); ++i) {
    const FileSchema& known = schemas_[schemas_.size() - i];
    if (known.leaves == leaves) return known;
  }
  const size_t known_columns = columns_.size();
  FileSchema& schema = schemas_.emplace_back(FileSchema{std::move(leaves), {}});
  for (size_t i = 0; i < schema.leaves.size(); ++i) {
    const ColumnType& type = schema.leaves[i].type;
    if (!schema.places.emplace(merge(type, path), i).second) {
      throw DataError(concat(quote_path(path), ": two columns are named ", quote(type.name)));
    }
  }
  // It would be all nulls, and is far more likely a stray file. But nulls may stand for a struct.
  const auto has_types = [](std::span<const ColumnType> some) {
    return !std::ranges::all_of(some, &ColumnType::is_null);
  };
  if (columns_.size() == known_columns + schema.leaves.size() &&
      has_types(std::span(columns_).first(known_columns)) &&
      has_types(std::span(columns_).subspan(known_columns))) {
    throw DataError(concat(quote_path(path),
                           ": the schemas disagree: it has no column in common with ",
                           origins_.front()));
  }
  return schema;
}

size_t ParquetCatalog::merge(const ColumnType& type, const std::string& path) {
  const auto [found, is_new] = by_name_.emplace(type.name, columns_.size());
  const size_t column = found->second;
  if (is_new) {
    if (column + 1 >= kMostColumns) throw DataError(quote_path(path) + ": too many columns");
    columns_.push_back(type);
    origins_.push_back(path);
  }
  const std::optional<ColumnType> common = common_type(columns_[column], type);
  if (!common) {
    throw DataError(concat(quote_path(path), ": the schemas disagree: column ", quote(type.name),
                           " is ", type.describe(), " here, but ", columns_[column].describe(),
                           " in ", origins_[column]));
  }
  if (*common != std::exchange(columns_[column], *common)) origins_[column] = path;
  return column;
}

// A file that stores a column of a partition's name has the last word on its own rows.
void ParquetCatalog::add_partitions() {
  const size_t stored_columns = columns_.size();
  for (size_t file = 0; file < files().size(); ++file) {
    if (file_schemas_[file] == nullptr) continue;
    for (const Partition& partition : partitions_of(files()[file])) {
      ColumnType type = partition.type();
      if (const auto found = by_name_.find(partition.key); found != by_name_.end()) {
        ColumnType& known = columns_[found->second];
        if (file_schemas_[file]->places.contains(found->second)) continue;
        // Any value can be a string.
        if (known.is_string) type.hold_strings("string");
        if (type.is_string && found->second >= stored_columns) known = type;
      }
      merge(type, files()[file].path);
    }
  }
}

const ParquetCatalog::Group& ParquetCatalog::group_of(uint64_t row) const {
  return *std::ranges::partition_point(groups_,
                                       [row](const Group& group) { return group.rows.end <= row; });
}

ParquetCatalog::Stored ParquetCatalog::find(const Group& group, size_t column) const {
  const FileSchema& schema = *file_schemas_[group.file];
  const auto found = schema.places.find(column);
  if (found == schema.places.end()) return {&group};
  const parquet::Leaf& leaf = schema.leaves[found->second];
  if (leaf.type.is_null() && leaf.item_levels.empty()) return {&group};
  const auto shared = schema.shared_lists.find(column);
  return {&group, &leaf, &group.chunks[found->second],
          shared != schema.shared_lists.end() ? shared->second : 0};
}

uint64_t ParquetCatalog::dictionary_bytes(uint64_t row, size_t column) const {
  const parquet::Chunk* const chunk = find(group_of(row), column).chunk;
  return chunk != nullptr ? chunk->dictionary_bytes : 0;
}

double ParquetCatalog::row_cost(uint64_t row, size_t column) const {
  const Group& group = group_of(row);
  const parquet::Chunk* const chunk = find(group, column).chunk;
  if (chunk == nullptr) return 1;
  return static_cast<double>(chunk->decompressed_bytes + chunk->entries) /
         static_cast<double>(group.rows.size());
}

}  // namespace stoker
