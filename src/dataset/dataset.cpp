#include "stoker/dataset.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/freed_memory.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/metadata.h"
#include "dataset/open_catalog.h"
#include "dataset/tables/arrow_catalog.h"
#include "stoker/error.h"

namespace stoker {

Dataset::Dataset(const std::vector<std::string>& sources, const DatasetOptions& options)
    : Dataset(open_catalog(sources, options)) {}

Dataset Dataset::from_arrow(ArrowArrayStream& stream, const DatasetOptions& options) {
  return Dataset(std::make_shared<const ArrowCatalog>(stream, options.poll));
}

Dataset::Dataset(std::shared_ptr<const Catalog> catalog) : catalog_(std::move(catalog)) {
  if (catalog_->rows() > 0) rows_.push_back({0, catalog_->rows()});
  return_freed_memory(catalog_->files().size() + catalog_->columns().size());
}

Dataset::Dataset(std::shared_ptr<const Catalog> catalog, std::vector<Range> rows)
    : catalog_(std::move(catalog)), rows_(std::move(rows)) {}

std::string Dataset::metadata() const {
  if (format() == FileFormat::kArrow)
    throw std::invalid_argument("a table in memory has no metadata apart from itself");
  return save_metadata(*catalog_);
}

Dataset Dataset::from_metadata(std::string_view metadata, const DatasetOptions& options) try {
  const std::shared_ptr<const Catalog> catalog =
      load_metadata(metadata, options.stores, std::nullopt);
  parallel_for(catalog->files().size(), options.poll,
               [&](size_t i, const CancelFlag& /*cancelled*/) {
                 const Catalog::DataFile& file = catalog->files()[i];
                 if (stamp_of(file) != file.stamp) catalog->open(i);
               });
  return Dataset(catalog);
} catch (const Malformed& error) {
  throw DataError(concat("the dataset's metadata cannot be read: ", error.what()));
}

Dataset Dataset::restore(std::vector<Range> rows, uint64_t fingerprint) const {
  Dataset dataset(catalog_, std::move(rows));
  if (dataset.fingerprint() != fingerprint ||
      !are_ordered_within(dataset.rows_, catalog_->rows())) {
    throw DataError(concat(catalog_->name(),
                           catalog_->files().size() > 1 ? ", or a file after it," : "",
                           " has changed since the dataset was saved"));
  }
  return dataset;
}

uint64_t Dataset::size() const { return total_size(rows_); }

std::vector<std::string> Dataset::files() const {
  std::vector<std::string> paths;
  for (const Catalog::DataFile& file : catalog_->files()) paths.push_back(file.path);
  return paths;
}

uint64_t Dataset::file_bytes() const {
  uint64_t bytes = 0;
  for (const Catalog::DataFile& file : catalog_->files()) bytes += file.stamp.size;
  return bytes;
}

std::vector<Field> Dataset::schema() const {
  std::vector<Field> fields;
  for (const ColumnType& column : catalog_->columns()) {
    const bool has_images = as_table(*this) == nullptr && catalog_->has_images(fields.size());
    fields.push_back({column.name, column.fault.empty() ? column.describe() : "conflict",
                      column.is_loadable(), has_images});
  }
  return fields;
}

std::vector<std::string> Dataset::image_columns() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < catalog_->columns().size(); ++i) {
    if (catalog_->has_images(i)) names.push_back(catalog_->columns()[i].name);
  }
  return names;
}

std::vector<std::string> Dataset::classes() const { return catalog_->classes(); }
FileFormat Dataset::format() const { return catalog_->format(); }
const std::vector<std::string>& Dataset::warnings() const { return catalog_->warnings(); }

Dataset Dataset::slice(Range positions) const {
  if (positions.begin > positions.end || positions.end > size()) {
    throw std::invalid_argument("the slice lies outside the dataset");
  }
  std::vector<Range> rows;
  RangeSequence(rows_).select(positions, rows);
  return {catalog_, std::move(rows)};
}

std::pair<Dataset, Dataset> Dataset::split(double fraction, uint64_t seed) const {
  if (!(fraction >= 0 && fraction <= 1)) {
    throw std::invalid_argument("the fraction must be between 0 and 1");
  }
  // Each stratum gives its share as one run at a random place. More strata would mix better, but
  // every cut costs a seek.
  constexpr uint64_t kFewestStrata = 64;
  constexpr uint64_t kLongestStratum = 1 << 20;
  const RangeSequence all(rows_);
  const uint64_t total = all.size();
  const auto chosen = static_cast<uint64_t>(std::llround(fraction * static_cast<double>(total)));
  const uint64_t strata = std::max(std::clamp<uint64_t>(total / 16, 1, kFewestStrata),
                                   divide_up(total, kLongestStratum));
  std::vector<Range> first;
  std::vector<Range> second;
  for (uint64_t i = 0; i < strata && total > 0; ++i) {
    const uint64_t begin = proportion(total, i, strata);
    const uint64_t end = proportion(total, i + 1, strata);
    const uint64_t share = proportion(chosen, end, total) - proportion(chosen, begin, total);
    const uint64_t start = begin + random_at(random_at(seed, 0), i) % (end - begin);
    const uint64_t stop = std::min(start + share, end);
    const uint64_t wrapped = begin + (start + share - stop);
    all.select({begin, wrapped}, first);
    all.select({wrapped, start}, second);
    all.select({start, stop}, first);
    all.select({stop, end}, second);
  }
  return {Dataset(catalog_, std::move(first)), Dataset(catalog_, std::move(second))};
}

uint64_t Dataset::fingerprint() const {
  uint64_t hash = catalog_->hash();
  for (const Range& range : rows_) hash = random_at(random_at(hash, range.begin), range.end);
  return hash;
}

}  // namespace stoker
