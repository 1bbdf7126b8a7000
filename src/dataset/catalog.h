#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/parquet/footer.h"
#include "stoker/dataset.h"

namespace stoker {

/// The metadata of a set of files. Rows are numbered across the files, and columns as in the first.
class Catalog {
 public:
  /// What a fault word has room to name.
  static constexpr uint64_t kMostRows = uint64_t{1} << 42;
  static constexpr uint64_t kMostColumns = uint64_t{1} << 19;

  struct DataFile {
    std::string path;
    FileStamp stamp;
    uint64_t hash = 0;
    uint64_t first_row = 0;
    std::shared_ptr<const std::vector<parquet::Leaf>> leaves;
  };

  struct Group {
    Range rows;
    size_t file = 0;
    std::vector<parquet::Chunk> chunks;
  };

  explicit Catalog(const std::vector<std::string>& paths);

  const std::vector<DataFile>& files() const { return files_; }
  const std::vector<Group>& groups() const { return groups_; }
  const std::vector<parquet::Leaf>& columns() const { return *files_.front().leaves; }
  uint64_t rows() const { return groups_.empty() ? 0 : groups_.back().rows.end; }
  uint64_t hash() const { return hash_; }

  const Group& group_of(uint64_t row) const;
  const parquet::Leaf& leaf(const Group& group, size_t column) const {
    return (*files_[group.file].leaves)[column];
  }

  /// Both throw a `DataError` if the file is no longer the one that was catalogued.
  std::shared_ptr<const File> open(size_t file) const;
  void verify(size_t file, const File& opened) const;

  /// For example "/data/a.parquet: column 'x', row 7", where rows count from the file's first.
  std::string locate(uint64_t row, std::optional<size_t> column) const;

 private:
  void add(DataFile file, parquet::Footer footer);

  std::vector<DataFile> files_;
  std::vector<Group> groups_;
  uint64_t hash_ = 0;
};

}  // namespace stoker
