#include "dataset/records/image_tree_catalog.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "stoker/error.h"

namespace stoker {

ImageTreeCatalog::ImageTreeCatalog(std::vector<FoundFile> found, Labels labels,
                                   const std::function<void()>& poll)
    : classes_(std::move(labels.classes)), labels_(std::move(labels.of_files)) {
  columns_.emplace_back(ColumnType{"image"}).hold_strings("binary");
  if (!classes_.empty()) columns_.emplace_back(ColumnType{"label"}).hold(DType::kInt64);
  std::vector<FileStamp> stamps(found.size());
  parallel_for(found.size(), poll,
               [&](size_t i, const CancelFlag& /*cancelled*/) { stamps[i] = stamp_of(found[i]); });
  for (size_t i = 0; i < found.size(); ++i) {
    const uint64_t size = stamps[i].size;
    if (size > kLargestRecord) {
      throw DataError(concat(quote_path(found[i].path), ": the file is above the limit of ",
                             format_bytes(kLargestRecord)));
    }
    bytes_ += size;
    largest_record_ = std::max(largest_record_, size);
    add_file({std::move(found[i]), stamps[i], size << 32 | labels_[i]}, 1);
  }
}

std::string ImageTreeCatalog::caveat() const {
  if (!classes_.empty()) return {};
  return concat(
      " (the images have no 'label', since no folder of ", name(),
      " is seen to be its class: name the folder just above the class folders, or pass classes=)");
}

ColumnExtent ImageTreeCatalog::extent(size_t /*column*/) const {
  return {{1, static_cast<double>(mean_record())}, Extent{1, static_cast<double>(largest_record_)}};
}

RecordParser ImageTreeCatalog::make_parser(std::span<const ParsedColumn> parsed_columns) const {
  return [=, this](const Record& record, Cell* cells, uint64_t stride, Arena& /*scratch*/) {
    for (size_t i = 0; i < parsed_columns.size(); ++i) {
      cells[i * stride] = parsed_columns[i].column == kImageColumn
                              ? Cell::string(record.bytes)
                              : Cell::number(labels_[record.place.row]);
    }
  };
}

std::vector<Verdict> ImageTreeCatalog::prune(const RowSet& /*rows*/,
                                             const std::vector<size_t>& columns,
                                             const Judge& judge) const {
  const Range all{0, rows()};
  std::vector<ColumnSummary> summaries;
  for (const size_t column : columns) {
    ColumnSummary& summary = summaries.emplace_back(ColumnSummary{columns_[column]});
    if (column == kImageColumn) {
      summary.runs.push_back({all, false});
      continue;
    }
    for (uint64_t row = 0; row < all.end; ++row) {
      if (row == 0 || labels_[row] != labels_[row - 1])
        summary.runs.push_back(constant_summary({row, row}, summary.type, labels_[row]));
      ++summary.runs.back().rows.end;
    }
  }
  return judge(all, summaries);
}

std::string ImageTreeCatalog::locate(RowPlace place, std::optional<size_t> column) const {
  return concat(quote_path(files()[place.row].path),
                column ? concat(": column ", quote(columns()[*column].name)) : "");
}

}  // namespace stoker
