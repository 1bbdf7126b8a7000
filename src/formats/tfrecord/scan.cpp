#include "formats/tfrecord/scan.h"

#include <algorithm>

#include "base/text.h"
#include "formats/tfrecord/dali_index.h"
#include "formats/tfrecord/record_stream.h"
#include "stoker/error.h"

namespace stoker::tfrecord {
namespace {

constexpr uint64_t kPageBytes = 4 * kKiB;

/// Adds records to a schema. Large ones are read a page at a time, where the parser looks.
class Inspector final : Pager {
 public:
  Inspector(const File& file, Packing packing, const CancelFlag& cancelled)
      : file_(file), packing_(packing), stream_(cancelled) {
    stream_.open(file, packing);
  }

  RecordStream& stream() { return stream_; }

  /// Inspects the stream's current record. The schema must always be the same.
  void inspect(uint64_t size, Schema& schema) {
    if (size > capacity_) buffer_ = std::make_unique_for_overwrite<uint8_t[]>(capacity_ = size);
    record_ = {buffer_.get(), size};
    const bool is_paged = packing_ == Packing::kPlain && size > 4 * kPageBytes;
    is_loaded_.assign(is_paged ? divide_up(size, kPageBytes) : 0, false);
    if (!is_paged) stream_.read(buffer_.get());
    // Data is verified when it is loaded. Here, damage must only be kept out of the schema.
    const auto verify = [&] {
      if (is_paged) file_.read(stream_.offset(), {buffer_.get(), size});
      verify_data(record_);
    };
    try {
      const Bytes data = data_of(record_);
      if (!(is_paged ? schema.add_record(data, this) : schema.add_record(data, predictor_))) return;
    } catch (const Malformed& error) {
      verify();
      throw Malformed(concat("not a tf.train.Example or SequenceExample: ", error.what()));
    }
    verify();
  }

 private:
  void load(Bytes wanted) override {
    if (wanted.empty()) return;
    const auto begin = static_cast<uint64_t>(wanted.data() - record_.data());
    for (uint64_t page = begin / kPageBytes; page * kPageBytes < begin + wanted.size(); ++page) {
      if (is_loaded_[page]) continue;
      const uint64_t at = page * kPageBytes;
      file_.read(stream_.offset() + at,
                 {buffer_.get() + at, std::min(kPageBytes, record_.size() - at)});
      is_loaded_[page] = true;
    }
  }

  const File& file_;
  Packing packing_;
  RecordStream stream_;
  EntryPredictor predictor_;
  std::unique_ptr<uint8_t[]> buffer_;
  uint64_t capacity_ = 0;
  Bytes record_;
  std::vector<bool> is_loaded_;
};

Scan scan_every_record(const File& file, Packing packing, const CancelFlag& cancelled) {
  Scan scan{RecordIndex(packing), {}, {}, {}};
  Inspector inspector(file, packing, cancelled);
  bool has_images = false;
  try {
    while (const std::optional<uint64_t> size = inspector.stream().next()) {
      inspector.inspect(*size, scan.schema);
      if (scan.index.records() % 1024 == 0) has_images = scan.schema.has_images();
      scan.index.add(*size, has_images);
    }
  } catch (const Malformed& error) {
    throw DataError(concat(quote_path(file.path()), ": ",
                           describe_place(scan.index.records(), scan.index.bytes(), packing), ": ",
                           error.what()));
  }
  scan.index.finish(scan.schema.has_images());
  return scan;
}

/// Throws `Malformed` if the index does not match.
Scan scan_by_index(const File& file, const FoundFile& index, const CancelFlag& cancelled) {
  constexpr uint64_t kRemoteSamples = 16;
  DaliIndex listed(index);
  const FileStamp& stamp = file.stamp_at_open();
  const uint64_t spacing = file.remote() ? stamp.size / kRemoteSamples : 0;
  Scan scan{RecordIndex(), {}, index.path, {}};
  Inspector inspector(file, Packing::kPlain, cancelled);
  uint64_t next_sample = 0;
  bool has_images = false;
  while (const std::optional<uint64_t> size = listed.next()) {
    const uint64_t offset = scan.index.bytes();
    if (offset + *size > stamp.size) throw Malformed("it goes past the end of the file");
    if (*size > kLargestRecord + kFramingBytes) throw Malformed("it has too large a record");
    // Small records cost little more to look at than to pass over.
    const bool is_sample = offset + *size > next_sample || offset + *size == stamp.size ||
                           *size < RecordIndex::kLargeRecord;
    if (is_sample) {
      inspector.stream().jump(offset);
      if (inspector.stream().next() != size)
        throw Malformed(concat("record ", scan.index.records(), " has another size"));
      inspector.inspect(*size, scan.schema);
      next_sample = offset + spacing;
    } else {
      scan.schema.pass_over_record();
    }
    if (scan.index.records() % 1024 == 0) has_images = scan.schema.has_images();
    scan.index.add(*size, has_images);
  }
  if (scan.index.bytes() != stamp.size) throw Malformed("it ends before the file does");
  scan.index.finish(scan.schema.has_images());
  return scan;
}

}  // namespace

Scan scan(const File& file, const CancelFlag& cancelled) {
  const Packing packing = detect(file).value_or(Packing::kPlain);
  const std::optional<FoundFile> index =
      packing == Packing::kPlain ? DaliIndex::find(file) : std::nullopt;
  std::string objection;
  try {
    if (index) return scan_by_index(file, *index, cancelled);
  } catch (const Malformed& error) {
    objection = error.what();
  } catch (const IoError& error) {
    objection = error.what();
  }
  Scan result = scan_every_record(file, packing, cancelled);
  if (index) {
    result.warning =
        concat("the index ", quote_path(index->path), " is ignored, since it does not match ",
               quote_path(file.path()), " (", objection, ")");
  }
  return result;
}

}  // namespace stoker::tfrecord
