#pragma once

#include "dataset/records/image_labels.h"
#include "dataset/records/record_catalog.h"

namespace stoker {

/// Image files in a folder for each class. A row is a file, with an `image` and a `label`.
class ImageTreeCatalog final : public RecordCatalog {
 public:
  ImageTreeCatalog() = default;
  /// All of `found` are images.
  ImageTreeCatalog(std::vector<FoundFile> found, Labels labels, const std::function<void()>& poll);

  FileFormat format() const override { return FileFormat::kImages; }
  bool has_images(size_t column) const override { return column == kImageColumn; }
  std::vector<std::string> classes() const override { return classes_; }
  std::string caveat() const override;
  bool has_labels(const Labels& labels) const {
    return classes_ == labels.classes && labels_ == labels.of_files;
  }
  ColumnExtent extent(size_t column) const override;

  Range bytes_of(size_t file, uint64_t /*record*/) const override {
    return {0, files()[file].stamp.size};
  }
  RecordParser make_parser(std::span<const ParsedColumn> parsed_columns) const override;
  std::string locate(RowPlace place, std::optional<size_t> column) const override;
  Packing packing(size_t /*file*/) const override { return Packing::kPlain; }
  std::vector<Verdict> prune(const RowSet& rows, const std::vector<size_t>& columns,
                             const Judge& judge) const override;
  void transfer(Archive& archive) override;

 private:
  static constexpr size_t kImageColumn = 0;

  /// Opening a million files to know them by their bytes would take too long.
  bool is_unchanged(const DataFile& /*known*/, const File& /*opened*/) const override {
    return true;
  }

  std::vector<std::string> classes_;
  std::vector<uint32_t> labels_;
};

}  // namespace stoker
