#include "dataset/records/tar_catalog.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "dataset/scan_files.h"
#include "stoker/error.h"

namespace stoker {
namespace {

class Parser final : public RecordParser {
 public:
  explicit Parser(std::span<const Slot> slots) : slots_(slots) {}

  void parse(const Record& record, Cell* cells, uint64_t stride, Arena& /*scratch*/) override {
    tar::parse_sample(record.bytes, slots_, cells, stride);
  }

 private:
  std::span<const Slot> slots_;
};

}  // namespace

TarCatalog::TarCatalog(const std::vector<FoundFile>& found, const std::function<void()>& poll) {
  const auto scan = [](const File& file, DataFile& known, const CancelFlag& cancelled) {
    known.hash = sample_hash(file);
    return tar::scan(file, cancelled);
  };
  scan_files(found, poll, scan, std::bind_front(&TarCatalog::add, this));
  is_random_access_ = compressed_files_ == 0;
  for (const auto& [extension, ignored] : extensions_) {
    ColumnType& type = columns_.emplace_back(ColumnType{extension});
    tar::is_class(extension) ? type.hold(DType::kInt64) : type.hold_strings("binary");
  }
}

void TarCatalog::add(DataFile file, tar::Scan scan) {
  for (const auto& [extension, theirs] : scan.extensions) {
    tar::ExtensionInfo& ours = extensions_[extension];
    ours = {ours.bytes + theirs.bytes, std::max(ours.largest, theirs.largest),
            ours.has_images || theirs.has_images};
  }
  if (extensions_.size() > tar::kMostExtensions) {
    throw DataError(concat(quote_path(file.path), ": the members have more than ",
                           tar::kMostExtensions, " extensions"));
  }
  if (!scan.zeros_warning.empty()) warn(concat(quote_path(file.path), ": ", scan.zeros_warning));
  // Shards are made alike, so one example is enough.
  if (!scan.order_warning.empty() && !std::exchange(has_warned_of_order_, true))
    warn(concat(quote_path(file.path), ": ", scan.order_warning));
  for (const Range& sample : scan.samples) {
    bytes_ += sample.size();
    largest_record_ = std::max(largest_record_, sample.size());
  }
  compressed_files_ += scan.packing == Packing::kCompressed && !scan.samples.empty() ? 1 : 0;
  add_file(std::move(file), scan.samples.size());
  shards_.push_back({scan.packing, std::move(scan.samples)});
}

ColumnExtent TarCatalog::extent(size_t column) const {
  const double mean = static_cast<double>(info(column).bytes) / static_cast<double>(rows());
  return {{1, mean}, Extent{1, static_cast<double>(info(column).largest)}};
}

std::unique_ptr<RecordParser> TarCatalog::make_parser(std::span<const Slot> slots) const {
  return std::make_unique<Parser>(slots);
}

}  // namespace stoker
