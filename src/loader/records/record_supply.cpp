#include "loader/records/record_supply.h"

#include <numeric>

#include "stoker/error.h"

namespace stoker {
namespace {

/// As many as keep their cells in a core's cache.
uint32_t rows_in_tile(size_t slots) {
  return static_cast<uint32_t>(std::clamp<size_t>(2048 / (slots + 1), 1, RowTile::kMostRows));
}

uint64_t table_bytes(size_t slots) { return slots * rows_in_tile(slots) * sizeof(Cell); }

std::span<uint8_t> reserved(HostBuffer& buffer, uint64_t bytes) {
  buffer.reserve(bytes);
  return {buffer.data(), bytes};
}

}  // namespace

class RecordSupply::Reader final : public RowReader {
 public:
  Reader(RecordSupply& supply, std::span<uint8_t> buffer, StageClock& clock)
      : supply_(supply),
        catalog_(supply.catalog_),
        buffer_(buffer),
        clock_(clock),
        parser_(catalog_.make_parser(supply.slots_)),
        allowance_(UINT64_MAX, supply.setup_.meters.host),
        memory_(allowance_),
        scratch_(Room::kParsing,
                 reserved(memory_, table_bytes(supply.slots_.size()) + supply.setup_.room.parsing)
                     .last(supply.setup_.room.parsing)),
        cells_(reinterpret_cast<Cell*>(memory_.data())),
        stride_(rows_in_tile(supply.slots_.size())) {
    std::iota(picks_.begin(), picks_.end(), 0);
  }

  void fill(uint32_t feed, const WindowPlan& plan, RowWindow& window) override {
    const StageClock::Scope reading(
        clock_, catalog_.compressed_files() > 0 ? Stage::kDecompress : Stage::kRead);
    RecordCursor& cursor = *supply_.cursors_[feed];
    for (const Stretch& stretch : plan.lanes[feed]) {
      Handle* handle = window.table<Handle>() + stretch.offset;
      for (uint64_t row = stretch.rows.begin; row < stretch.rows.end; ++row) {
        const uint64_t size = cursor.seek(row);
        uint8_t* const record = window.heap().allocate(kPrefixBytes + size);
        store(record, static_cast<uint32_t>(size));
        *handle++ = {record, cursor.read(record + kPrefixBytes).place.offset};
      }
    }
    cursor.settle();
  }

  void deliver(const RowChunk& chunk, TileSink& sink) override {
    const StageClock::Scope parsing(clock_, Stage::kParse);
    rows_ = buffered_ = 0;
    scratch_.clear();
    // Records that were just read are handed over while they are still in the core's cache.
    constexpr uint64_t kCachedBytes = 256 * kKiB;
    bool may_announce =
        chunk.window == nullptr && !chunk.plan.permutation.is_identity() && !supply_.prefetch_;
    for (uint64_t i = 0; i < chunk.span.rows; ++i) {
      if (has_met_disk_ && std::exchange(may_announce, false)) announce(chunk, i + 1);
      const uint32_t offset = chunk.offset_of(i);
      const uint64_t row = chunk.plan.row_at(offset);
      if (chunk.window == nullptr) {
        parse(pick(chunk, i, row, sink), sink);
      } else {
        const Handle& handle = chunk.window->table<Handle>()[offset];
        parse({{row, handle.offset}, {handle.record + kPrefixBytes, load<uint32_t>(handle.record)}},
              sink);
      }
      if (rows_ == stride_ || tile_bytes_ >= kCachedBytes) hand_over(sink);
    }
    hand_over(sink);
  }

 private:
  std::pair<size_t, Range> find(uint64_t row) const {
    const size_t file = catalog_.file_of(row);
    return {file, catalog_.bytes_of(file, row - catalog_.files()[file].rows.begin)};
  }

  /// Has the system start to read the records, so that a slow disk works on many at once.
  void announce(const RowChunk& chunk, uint64_t first) {
    const StageClock::Scope reading(clock_, Stage::kRead);
    for (uint64_t i = first; i < chunk.span.rows; ++i) {
      const auto [file, bytes] = find(chunk.plan.row_at(chunk.offset_of(i)));
      supply_.files_.open(file)->file().announce(bytes.begin, bytes.size());
    }
  }

  Record pick(const RowChunk& chunk, uint64_t index, uint64_t row, TileSink& sink) {
    const auto [number, bytes] = find(row);
    if (buffered_ + bytes.size() > buffer_.size()) {
      hand_over(sink);
      sink.flush();
      buffered_ = 0;
    }
    const StageClock::Scope reading(clock_, Stage::kRead);
    const std::span out =
        buffer_.subspan(std::exchange(buffered_, buffered_ + bytes.size()), bytes.size());
    if (catalog_.files()[number].remote) {
      supply_.prefetch_->read(chunk.plan, chunk.position_of(index), out);
    } else {
      const std::shared_ptr<const WatchedFile> file = supply_.files_.open(number);
      file->file().read(bytes.begin, out);
      file->check();
      has_met_disk_ |= file->file().is_cold();
    }
    tile_bytes_ += out.size();
    supply_.setup_.meters.bytes_read += out.size();
    const Record record{{row, bytes.begin}, out};
    catalog_.check_placed(record);
    return record;
  }

  void parse(const Record& record, TileSink& sink) {
    try {
      parser_->parse(record, cells_ + rows_, stride_, scratch_);
      places_[rows_++] = record.place;
    } catch (const RoomShortfall&) {
      if (rows_ == 0) throw;
      hand_over(sink);
      parse(record, sink);
    } catch (const Malformed& error) {
      hand_over(sink);  // An earlier row may be at fault too.
      throw_row_error(catalog_, supply_.slots_, record.place, error);
    }
  }

  void hand_over(TileSink& sink) {
    if (rows_ > 0)
      sink.add({cells_, stride_, picks_.data(), places_.data(), std::exchange(rows_, 0)});
    scratch_.clear();
    tile_bytes_ = 0;
  }

  RecordSupply& supply_;
  const RecordCatalog& catalog_;
  std::span<uint8_t> buffer_;
  uint64_t buffered_ = 0;
  uint64_t tile_bytes_ = 0;
  bool has_met_disk_ = false;
  StageClock& clock_;
  std::unique_ptr<RecordParser> parser_;
  Allowance allowance_;
  HostBuffer memory_;
  Arena scratch_;
  Cell* cells_;
  uint32_t stride_;
  uint32_t rows_ = 0;
  std::array<uint32_t, RowTile::kMostRows> picks_{};
  std::array<RowPlace, RowTile::kMostRows> places_;
};

uint64_t RecordSupply::thread_bytes(size_t slots, const ReadRoom& room) {
  return HostBuffer::cost(table_bytes(slots) + room.parsing);
}

RecordSupply::RecordSupply(const RecordCatalog& catalog, const std::vector<Slot>& slots,
                           const Setup& setup)
    : catalog_(catalog),
      slots_(slots),
      setup_(setup),
      allowance_(UINT64_MAX, setup.meters.host),
      streams_(allowance_),
      files_(catalog, OpenFiles::affordable()) {
  streams_.set(setup.lanes * lane_bytes(catalog));
  for (uint32_t i = 0; i < setup.lanes && !catalog.is_random_access(); ++i) {
    readers_.push_back(setup.remote != nullptr ? setup.remote->follow(i, 0) : nullptr);
    cursors_.push_back(catalog.make_cursor(setup.meters, setup.cancelled, readers_.back().get()));
  }
  if (setup.remote != nullptr && catalog.is_random_access()) {
    prefetch_ = std::make_unique<RecordPrefetch>(catalog, setup.remote->fetcher(), setup.positions);
  }
}

std::unique_ptr<RowReader> RecordSupply::make_reader(std::span<uint8_t> buffer, StageClock& clock) {
  return std::make_unique<Reader>(*this, buffer, clock);
}

}  // namespace stoker
