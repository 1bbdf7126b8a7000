#include "dataset/records/record_catalog.h"

#include "base/hash.h"
#include "base/ranges.h"
#include "base/text.h"
#include "formats/tfrecord/framing.h"
#include "stoker/error.h"

namespace stoker {
namespace {

class IndexedCursor final : public RecordCursor {
 public:
  IndexedCursor(const RecordCatalog& catalog, Meters& meters, const CancelFlag& cancelled,
                RemoteReader* reader)
      : catalog_(catalog), meters_(meters), reader_(reader), stream_(cancelled) {}

  uint64_t seek(uint64_t row) override {
    const auto [file, bytes] = catalog_.find(row);
    row_ = row;
    bytes_ = bytes;
    if (!file_ || file_->number() != file || bytes_.begin < stream_.position()) {
      settle();
      stream_.open(file_.emplace(catalog_, file, reader_).file(), catalog_.packing(file));
    }
    return bytes_.size();
  }

  Record read(uint8_t* out) override {
    const RowPlace place{row_, bytes_.begin};
    try {
      stream_.jump(bytes_.begin);
      stream_.read(bytes_.size(), out);
    } catch (const Malformed& error) {
      settle();
      throw DataError(concat(catalog_.locate(place, std::nullopt), ": ", error.what()));
    }
    return {place, {out, bytes_.size()}};
  }

  void settle() override {
    meters_.bytes_read += stream_.take_bytes_read();
    if (file_) file_->check();
  }

 private:
  const RecordCatalog& catalog_;
  Meters& meters_;
  RemoteReader* reader_;
  std::optional<WatchedFile> file_;
  ByteStream stream_;
  uint64_t row_ = 0;
  Range bytes_;
};

}  // namespace

std::unique_ptr<RecordCursor> RecordCatalog::make_cursor(Meters& meters,
                                                         const CancelFlag& cancelled,
                                                         RemoteReader* reader) const {
  return std::make_unique<IndexedCursor>(*this, meters, cancelled, reader);
}

Range RecordCatalog::stored_bytes(Range rows, size_t /*column*/) const {
  const size_t number = file_of(rows.begin);
  const DataFile& file = files()[number];
  const Range records{rows.begin - file.rows.begin, rows.end - file.rows.begin};
  const Range bytes = packing(number) == Packing::kPlain
                          ? framed_bytes(number, records)
                          : Range{0, proportion(file.stamp.size, records.end, file.rows.size())};
  // A stream reads a little beyond what it is asked for.
  return {bytes.begin, std::min(bytes.end + ByteStream::kMemoryBytes, file.stamp.size)};
}

bool RecordCatalog::reads_through(Range before, Range after) const {
  const size_t file = file_of(before.begin);
  const bool goes_on = after.begin >= before.end && after.end <= files()[file].rows.end;
  return goes_on && (packing(file) == Packing::kCompressed ||
                     (after.begin - before.end) * mean_record() < kMiB);
}

std::string RecordCatalog::locate(RowPlace place, std::optional<size_t> column) const {
  const size_t file = file_of(place.row);
  return concat(
      quote_path(files()[file].path), ": ",
      tfrecord::describe_place(place.row - files()[file].rows.begin, place.offset, packing(file)),
      column ? concat(": column ", quote(columns()[*column].name)) : "");
}

uint64_t RecordCatalog::sample_hash(const File& file) {
  constexpr uint64_t kPlaces = 8;
  const uint64_t size = file.stamp_at_open().size;
  std::vector<uint8_t> bytes(std::min(size, 8 * kKiB));
  uint64_t hash = size;
  for (uint64_t place = 0; place < kPlaces; ++place) {
    file.read(proportion(size - bytes.size(), place, kPlaces - 1), bytes);
    hash = hash_bytes(bytes, hash);
  }
  return hash;
}

}  // namespace stoker
