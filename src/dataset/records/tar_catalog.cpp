#include "dataset/records/tar_catalog.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "dataset/records/tar_splits.h"
#include "dataset/scan_files.h"
#include "stoker/error.h"

namespace stoker {

TarCatalog::TarCatalog(const std::vector<FoundFile>& found, bool joins_splits,
                       const std::function<void()>& poll) {
  const auto scan = [](const File& file, DataFile& known, const CancelFlag& cancelled) {
    known.hash = sample_hash(file);
    return tar::scan(file, cancelled);
  };
  tar::Grouping grouping;
  TarSplits splits;
  scan_files(found, poll, scan, [&](DataFile file, tar::Scan shard) {
    for (const std::string_view member : shard.grouping.member_of_each_folder())
      splits.add(file.path, member);
    add(grouping, std::move(file), std::move(shard));
  });
  if (!joins_splits) splits.verify();
  grouping.verify();
  is_random_access_ = compressed_files_ == 0;
  for (const auto& [extension, ignored] : extensions_) {
    ColumnType& type = columns_.emplace_back(ColumnType{extension});
    tar::is_class(extension) ? type.hold(DType::kInt64) : type.hold_strings("binary");
  }
}

void TarCatalog::add(tar::Grouping& grouping, DataFile file, tar::Scan scan) {
  grouping.merge(scan.grouping);
  for (const auto& [extension, theirs] : scan.extensions) {
    tar::ExtensionInfo& ours = extensions_[extension];
    ours = {ours.bytes + theirs.bytes, std::max(ours.largest, theirs.largest),
            ours.has_images || theirs.has_images};
  }
  if (extensions_.size() > tar::kMostExtensions) {
    grouping.verify();  // It may know the cause.
    throw DataError(concat(quote_path(file.path), ": the members have more than ",
                           tar::kMostExtensions, " extensions"));
  }
  for (const Range& sample : scan.samples) {
    bytes_ += sample.size();
    largest_record_ = std::max(largest_record_, sample.size());
  }
  compressed_files_ += scan.packing == Packing::kCompressed && !scan.samples.empty() ? 1 : 0;
  add_file(std::move(file), scan.samples.size());
  // Version 0.1 made rows of these, so its states count other rows, and must not match.
  if (scan.side_files > 0) add_rows(0, scan.side_files);
  shards_.push_back({scan.packing, std::move(scan.samples)});
}

std::string TarCatalog::caveat() const {
  const auto has_images = [](const auto& extension) { return extension.second.has_images; };
  if (extensions_.empty() || !std::ranges::all_of(extensions_, has_images)) return {};
  return " (folders in a tar file give no labels: unpack it to open it as a tree of images)";
}

ColumnExtent TarCatalog::extent(size_t column) const {
  const double mean = static_cast<double>(info(column).bytes) / static_cast<double>(rows());
  return {{1, mean}, Extent{1, static_cast<double>(info(column).largest)}};
}

RecordParser TarCatalog::make_parser(std::span<const ParsedColumn> parsed_columns) const {
  return [=](const Record& record, Cell* cells, uint64_t stride, Arena& /*scratch*/) {
    tar::parse_sample(record.bytes, parsed_columns, cells, stride);
  };
}

}  // namespace stoker
