#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

struct ArrowArrayStream;

namespace stoker {

class Catalog;
class Store;

/// The half-open interval [begin, end).
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  uint64_t size() const { return end - begin; }
  bool operator==(const Range&) const = default;
};

struct Field {
  std::string name;
  std::string type;
  /// Whether features can name it.
  bool loadable = false;
  /// Whether JPEG or PNG files were seen in it when the dataset was made.
  bool has_images = false;
};

enum class FileFormat : uint8_t { kParquet, kTFRecord, kWebDataset, kImages, kArrow };

struct DatasetOptions {
  /// By default, told from the content of the first file that has any.
  std::optional<FileFormat> format{};
  /// Runs on the calling thread every few hundredths of a second. Throw to stop the opening.
  std::function<void()> poll{};
  /// For each source that is a URL, in its place among the sources, where its files are.
  std::vector<std::shared_ptr<Store>> stores{};
  /// If not empty, a local file that keeps the metadata for as long as the files do not change.
  std::string cache{};
  /// Reads remote Parquet files that have no offset index once through, and keeps where their pages
  /// are, so that a reader can start inside a row group without fetching its front.
  bool index_pages = false;
  /// The split to take where a folder holds several, such as "train"; or "all" to join them.
  std::optional<std::string> split{};
  /// The names of an image tree's labels, in order.
  std::optional<std::vector<std::string>> classes{};
  /// The types of partition columns, by name: "string", "int64", "float64", "bool" or "date".
  std::map<std::string, std::string> types{};
  /// Reads the files of a table with a transaction log as they lie, dead and uncommitted ones too.
  bool ignore_log = false;
};

/// Some or all rows of a set of files, or of a table in memory. Immutable, and cheap to copy.
class Dataset {
 public:
  /// Each source is a file, a folder or a glob pattern. Reads metadata only, but scans record
  /// files.
  explicit Dataset(const std::vector<std::string>& sources, const DatasetOptions& options = {});

  /// Reads the stream to its end, and keeps its batches without copying them. The stream itself is
  /// the caller's to release.
  static Dataset from_arrow(ArrowArrayStream& stream, const DatasetOptions& options = {});

  /// All that opening the files found out, for other processes. It holds no credentials.
  std::string metadata() const;
  /// All the rows of the files that `metadata` is of. It only checks that local ones have not
  /// changed.
  static Dataset from_metadata(std::string_view metadata, const DatasetOptions& options = {});
  /// The dataset of the same data that had these `rows()` and this `fingerprint()`.
  Dataset restore(std::vector<Range> rows, uint64_t fingerprint) const;

  uint64_t size() const;
  std::vector<std::string> files() const;
  /// The size of all the files, however few of their rows are held.
  uint64_t file_bytes() const;
  std::vector<Field> schema() const;
  /// The columns that hold JPEG or PNG files. In a table, this reads their first values.
  std::vector<std::string> image_columns() const;
  /// The names of an image tree's labels.
  std::vector<std::string> classes() const;
  FileFormat format() const;
  /// What was amiss in opening the files, but did no harm.
  const std::vector<std::string>& warnings() const;

  Dataset slice(Range positions) const;

  /// Divides the rows between two datasets made of runs from all over this one.
  std::pair<Dataset, Dataset> split(double fraction, uint64_t seed = 0) const;

  /// The rows held, in order, numbered across all the files.
  const std::vector<Range>& rows() const { return rows_; }

  /// Depends on the files' sizes and metadata and on `rows()`, not on paths or times.
  uint64_t fingerprint() const;

  const std::shared_ptr<const Catalog>& catalog() const { return catalog_; }

 private:
  explicit Dataset(std::shared_ptr<const Catalog> catalog);
  Dataset(std::shared_ptr<const Catalog> catalog, std::vector<Range> rows);

  std::shared_ptr<const Catalog> catalog_;
  std::vector<Range> rows_;
};

}  // namespace stoker
