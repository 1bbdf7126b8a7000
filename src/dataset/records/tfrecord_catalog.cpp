#include "dataset/records/tfrecord_catalog.h"

#include <algorithm>

#include "base/text.h"
#include "dataset/scan_files.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// A feature that no record gives a kind is read as floats, which have NaN for a null.
ColumnType type_of(const tfrecord::FeatureInfo& feature) {
  ColumnType type{feature.name};
  if (feature.kind == tfrecord::Kind::kBytes) type.hold_strings("binary");
  if (feature.kind == tfrecord::Kind::kFloat) type.hold(DType::kFloat32);
  if (feature.kind == tfrecord::Kind::kInt64) type.hold(DType::kInt64);
  type.lists.resize(feature.list_depth());
  type.is_loose = !feature.is_sequence;
  return type;
}

bool holds_other_messages(const tfrecord::Schema& schema, const tfrecord::RecordIndex& index) {
  constexpr uint64_t kLargestEmpty = tfrecord::kFramingBytes + 4;  // Two empty maps.
  return schema.features().empty() ? index.largest() > kLargestEmpty : schema.is_misread();
}

}  // namespace

TFRecordCatalog::TFRecordCatalog(const std::vector<FoundFile>& found,
                                 const std::function<void()>& poll) {
  const auto scan = [](const File& file, DataFile& known, const CancelFlag& cancelled) {
    known.hash = sample_hash(file);
    return tfrecord::scan(file, cancelled);
  };
  std::set<std::string> distinct;
  scan_files(found, poll, scan, std::bind_front(&TFRecordCatalog::add, this, std::ref(distinct)));
  schema_.finish(distinct);
  is_random_access_ &= schema_.has_images() || mean_record() >= tfrecord::RecordIndex::kLargeRecord;
  const std::set<std::string> variants = schema_.case_variants();
  for (const tfrecord::FeatureInfo& feature : schema_.features()) {
    const bool name_is_taken = !columns_.empty() && columns_.back().name == feature.name;
    columns_.emplace_back(type_of(feature)).name += name_is_taken ? "[]" : "";
    const std::string folded = fold_case(feature.name);
    columns_.back().ignores_case = variants.contains(folded) && !distinct.contains(folded);
  }
}

void TFRecordCatalog::add(std::set<std::string>& distinct, DataFile file, tfrecord::Scan scan) {
  if (holds_other_messages(scan.schema, scan.index)) {
    throw DataError(concat(quote_path(file.path), ": its records are not a tf.train.Example or ",
                           "SequenceExample, but some other message: write them as one of those"));
  }
  distinct.merge(scan.schema.case_variants());
  try {
    schema_.merge(scan.schema);
  } catch (const Malformed& error) {
    throw DataError(concat(quote_path(file.path), ": ", error.what()));
  }
  const tfrecord::RecordIndex& index = scan.index;
  if (index.records() > 0) {
    compressed_files_ += index.packing() == Packing::kCompressed ? 1 : 0;
    is_random_access_ &= index.is_dense();
  }
  bytes_ += index.bytes();
  largest_record_ = std::max(largest_record_, index.largest());
  if (!scan.warning.empty()) warn(std::move(scan.warning));
  add_file(std::move(file), index.records());
  shards_.push_back({std::move(scan.index), std::move(scan.index_path)});
}

bool TFRecordCatalog::is_outdated() const {
  return RecordCatalog::is_outdated() || schema_.is_sampled() || schema_.features().empty() ||
         schema_.is_misread() || !schema_.case_variants().empty();
}

bool TFRecordCatalog::has_images(size_t column) const {
  return schema_.features()[column].has_images && columns_[column].lists.empty();
}

ColumnExtent TFRecordCatalog::extent(size_t column) const {
  const bool is_string = columns_[column].is_string;
  const tfrecord::FeatureInfo& feature = schema_.features()[column];
  const auto share_of = [&](const tfrecord::Amount& amount, uint64_t records) {
    const auto by = static_cast<double>(std::max<uint64_t>(records, 1));
    const double leaves = static_cast<double>(amount.leaves) / by;
    const double inner = static_cast<double>(amount.inner_lists) / by;
    // Steps and strings were counted together.
    return Extent{is_string ? inner : leaves, is_string ? leaves : 0,
                  feature.is_sequence ? inner : 0};
  };
  return {share_of(feature.total, schema_.records()), share_of(feature.most, 1)};
}

Range TFRecordCatalog::bytes_of(size_t file, uint64_t record) const {
  const tfrecord::RecordIndex& index = shards_[file].index;
  return {index.before(record).offset, index.before(record + 1).offset};
}

Range TFRecordCatalog::framed_bytes(size_t file, Range records) const {
  const tfrecord::RecordIndex& index = shards_[file].index;
  return {index.before(records.begin).offset, index.after(records.end).offset};
}

std::string TFRecordCatalog::explain_misplaced(size_t file) const {
  const std::string& path = shards_[file].index_path;
  if (path.empty()) return "the file has changed since the dataset was opened";
  return concat("the index ", quote_path(path),
                " does not match the file: delete it, or make it again");
}

}  // namespace stoker
