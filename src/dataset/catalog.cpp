#include "dataset/catalog.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "stoker/error.h"

namespace stoker {
namespace {

using Leaves = std::vector<parquet::Leaf>;

std::unordered_map<std::string_view, size_t> index_by_name(const Leaves& leaves,
                                                           const std::string& path) {
  std::unordered_map<std::string_view, size_t> index;
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (!index.emplace(leaves[i].name, i).second) {
      throw DataError(concat(path, ": two columns are named '", leaves[i].name, "'"));
    }
  }
  return index;
}

/// For each column of the first file, its position in `leaves`.
std::vector<size_t> match_columns(const Leaves& leaves, const std::string& path,
                                  const Catalog::DataFile& first) {
  const auto disagree = [&](const std::string& name, const std::string& how) {
    throw DataError(
        concat(path, ": the schemas disagree: column '", name, "' is ", how, " in ", first.path));
  };
  auto unmatched = index_by_name(leaves, path);
  std::vector<size_t> order;
  for (const parquet::Leaf& wanted : *first.leaves) {
    const auto found = unmatched.find(wanted.name);
    if (found == unmatched.end()) disagree(wanted.name, "missing here, but present");
    const parquet::Leaf& leaf = leaves[found->second];
    if (leaf.type != wanted.type) {
      disagree(wanted.name, concat(leaf.type, " here, but ", wanted.type));
    }
    if (leaf.dtype != wanted.dtype) disagree(wanted.name, "stored in another way than");
    order.push_back(found->second);
    unmatched.erase(found);
  }
  for (const parquet::Leaf& leaf : leaves) {
    if (unmatched.contains(leaf.name)) disagree(leaf.name, "present here, but missing");
  }
  return order;
}

template <class T>
void reorder(std::vector<T>& items, const std::vector<size_t>& order) {
  std::vector<T> ordered;
  ordered.reserve(order.size());
  for (const size_t index : order) ordered.push_back(std::move(items[index]));
  items = std::move(ordered);
}

}  // namespace

Catalog::Catalog(const std::vector<std::string>& paths) {
  // In rounds, so that only a few files' own copies of the schema exist at once.
  constexpr size_t kRound = 256;
  for (size_t first = 0; first < paths.size(); first += kRound) {
    const size_t count = std::min(kRound, paths.size() - first);
    std::vector<DataFile> files(count);
    std::vector<parquet::Footer> footers(count);
    parallel_for(count, [&](size_t i) {
      const File file(paths[first + i]);
      files[i].path = file.path();
      files[i].stamp = file.stamp_at_open();
      footers[i] = parquet::read_footer(file);
    });
    for (size_t i = 0; i < count; ++i) add(std::move(files[i]), std::move(footers[i]));
  }
}

void Catalog::add(DataFile file, parquet::Footer footer) {
  if (files_.empty()) {
    if (footer.leaves.size() >= kMostColumns) throw DataError(file.path + ": too many columns");
    index_by_name(footer.leaves, file.path);
  } else if (footer.leaves != columns()) {
    const std::vector<size_t> order = match_columns(footer.leaves, file.path, files_.front());
    reorder(footer.leaves, order);
    for (parquet::RowGroup& group : footer.groups) reorder(group.chunks, order);
  }
  const bool as_before = !files_.empty() && footer.leaves == *files_.back().leaves;
  file.leaves =
      as_before ? files_.back().leaves : std::make_shared<Leaves>(std::move(footer.leaves));
  file.hash = footer.hash;
  file.first_row = rows();
  hash_ = random_at(hash_, footer.hash);
  for (parquet::RowGroup& group : footer.groups) {
    if (group.rows >= kMostRows - rows()) throw DataError(file.path + ": too many rows");
    groups_.push_back({{rows(), rows() + group.rows}, files_.size(), std::move(group.chunks)});
  }
  files_.push_back(std::move(file));
}

const Catalog::Group& Catalog::group_of(uint64_t row) const {
  return *std::ranges::partition_point(groups_,
                                       [row](const Group& group) { return group.rows.end <= row; });
}

std::shared_ptr<const File> Catalog::open(size_t file) const {
  auto opened = std::make_shared<const File>(files_[file].path);
  if (opened->stamp_at_open() != files_[file].stamp) verify(file, *opened);
  return opened;
}

// A new time alone is no change: the file may have been touched, or copied back.
void Catalog::verify(size_t file, const File& opened) const {
  const DataFile& known = files_[file];
  if (opened.stamp().size != known.stamp.size || parquet::read_footer(opened).hash != known.hash) {
    throw DataError(known.path + ": the file has changed since the dataset was opened");
  }
}

std::string Catalog::locate(uint64_t row, std::optional<size_t> column) const {
  const DataFile& file = files_[group_of(row).file];
  const std::string named = column ? concat("column '", columns()[*column].name, "', ") : "";
  return concat(file.path, ": ", named, "row ", row - file.first_row);
}

}  // namespace stoker
