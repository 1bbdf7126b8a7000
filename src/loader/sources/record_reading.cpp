#include "loader/sources/record_reading.h"

#include "base/text.h"
#include "loader/feeders/cell_writer.h"
#include "loader/sources/record_prefetch.h"
#include "stoker/error.h"

namespace stoker {
namespace {

uint64_t table_bytes(const Program& program, uint64_t rows) {
  return rows * ((program.inputs.size() + 1) * sizeof(Cell) + sizeof(RowPlace));
}

class OpenRecords final : public OpenSource {
 public:
  OpenRecords(const RecordCatalog& catalog, const Program& program,
              const std::vector<ParsedColumn>& parsed_columns, const Setup& setup)
      : catalog_(catalog),
        program_(program),
        parsed_columns_(parsed_columns),
        setup_(setup),
        memory_limit_(UINT64_MAX, setup.meters.host),
        streams_(memory_limit_),
        files_(catalog, OpenFiles::affordable()) {
    const Layout& layout = setup.layout;
    for (uint32_t i = 0; i < layout.shape.windows; ++i)
      layout.add_child_buffer(setup.device_windows + i * layout.window.bytes, child_buffers_);
    for (uint32_t i = 0; i < layout.read_streams() && !catalog.is_random_access(); ++i) {
      streams_.set((i + 1) * ByteStream::kMemoryBytes);
      readers_.push_back(setup.remote != nullptr ? setup.remote->follow(i, 0) : nullptr);
      cursors_.push_back(catalog.make_cursor(setup.meters, setup.cancelled, readers_.back().get()));
    }
    if (setup.remote != nullptr && catalog.is_random_access())
      prefetch_ =
          std::make_unique<RecordPrefetch>(catalog, setup.remote->fetcher(), setup.positions);
  }

  std::vector<uint64_t> estimate(const Window& window) override {
    const uint64_t bytes = window.plan.positions.size() * catalog_.mean_record();
    return std::vector<uint64_t>(cursors_.size(), bytes / setup_.layout.read_streams());
  }

  std::unique_ptr<Reader> make_reader(uint32_t index, BackendWorker& worker,
                                      std::span<uint8_t> buffer, StageClock& clock) override;

 private:
  friend class RecordReader;

  const RecordCatalog& catalog_;
  const Program& program_;
  const std::vector<ParsedColumn>& parsed_columns_;
  Setup setup_;
  MemoryLimit memory_limit_;
  Charge streams_;
  OpenFiles files_;
  std::unique_ptr<RecordPrefetch> prefetch_;
  std::vector<std::unique_ptr<RemoteReader>> readers_;
  std::vector<std::unique_ptr<RecordCursor>> cursors_;
  std::deque<ChildBuffer> child_buffers_;
};

class RecordReader final : public Reader {
 public:
  RecordReader(OpenRecords& reading, uint32_t index, BackendWorker& worker,
               std::span<uint8_t> buffer, StageClock& clock)
      : reading_(reading),
        setup_(reading.setup_),
        catalog_(reading.catalog_),
        program_(reading.program_),
        own_window_(index),
        worker_(worker),
        buffer_(buffer),
        clock_(clock),
        parser_(catalog_.make_parser(reading.parsed_columns_)),
        memory_limit_(UINT64_MAX, setup_.meters.host),
        memory_(memory_limit_),
        writer_(worker, memory_limit_),
        capacity_(static_cast<uint32_t>(setup_.layout.window.rows)),
        scratch_(CapacityKind::kParsing, reserve()),
        cells_(reinterpret_cast<Cell*>(memory_.data())),
        places_(reinterpret_cast<RowPlace*>(cells_ + (program_.inputs.size() + 1) * capacity_)) {
    size_t parsed_index = 0;
    for (uint32_t i = 0; i < program_.inputs.size(); ++i) {
      const Input& input = program_.inputs[i];
      columns_.push_back(cells_ + (input.column ? parsed_index++ : reading.parsed_columns_.size()) *
                                      capacity_);
      if (input.is_on_host()) images_.push_back(i);
      if (!input.is_on_host() && input.depth > 0) lists_.push_back(i);
      keeps_strings_ |= !input.is_on_host() && input.type.is_string;
    }
  }

  void open(const Window& window) override {
    if (!catalog_.is_random_access()) setup_.host_windows[window.buffer].child_buffer.clear();
  }

  void fill(const Window& window, std::span<const uint32_t> cursors) override {
    const StageClock::Scope reading(
        clock_, catalog_.compressed_files() > 0 ? Stage::kDecompress : Stage::kRead);
    HostWindow& host = setup_.host_windows[window.buffer];
    for (const uint32_t read_stream : cursors) {
      RecordCursor& cursor = *reading_.cursors_[read_stream];
      for (const Stretch& stretch : window.plan.read_stream(read_stream)) {
        RecordHandle* handle = host.table<RecordHandle>() + stretch.offset;
        stretch.picks.for_each([&](uint64_t row) {
          const uint64_t size = cursor.seek(row);
          uint8_t* const record =
              host.data + host.child_buffer.allocate(RecordHandle::kPrefixBytes + size, 1);
          store(record, static_cast<uint32_t>(size));
          *handle++ = {record, cursor.read(record + RecordHandle::kPrefixBytes).place.offset};
        });
      }
      cursor.settle();
    }
  }

  void take(const Window& window, RowSelection rows, RowConsumer& consumer) override {
    consumer_ = &consumer;
    selection_ = rows;
    first_ = count_ = 0;
    buffered_ = item_bytes_ = 0;
    scratch_.clear();
    bool may_announce = !window.plan.is_in_order() && !reading_.prefetch_;
    for (uint32_t i = 0; i < (rows.is_padding ? 1 : rows.rows); ++i) {
      if (has_met_disk_ && std::exchange(may_announce, false)) announce(window, i + 1);
      const uint32_t index = window.plan.index_at(rows.entry(i));
      const uint64_t row = window.plan.row_at(index);
      if (catalog_.is_random_access()) {
        add(pick(window, rows.entry(i), row));
      } else {
        const RecordHandle& handle =
            setup_.host_windows[window.buffer].table<RecordHandle>()[index];
        add({{row, handle.offset},
             {handle.record + RecordHandle::kPrefixBytes, load<uint32_t>(handle.record)}});
      }
    }
    hand_over();
  }

 private:
  std::span<uint8_t> reserve() {
    const uint64_t table = table_bytes(program_, capacity_);
    const uint64_t parsing = setup_.layout.capacities->parsing;
    memory_.reserve(table + parsing);
    return {memory_.data() + table, parsing};
  }

  /// Has the system start to read the records, so that a slow disk works on many at once.
  void announce(const Window& window, uint32_t first) {
    const StageClock::Scope reading(clock_, Stage::kRead);
    for (uint32_t i = first; i < selection_.rows; ++i) {
      const auto [file, bytes] =
          catalog_.find(window.plan.row_at(window.plan.index_at(selection_.entry(i))));
      reading_.files_.open(file)->file().announce(bytes.begin, bytes.size());
    }
  }

  Record pick(const Window& window, uint32_t entry, uint64_t row) {
    const auto [number, bytes] = catalog_.find(row);
    if (buffered_ + bytes.size() > buffer_.size()) {
      if (keeps_strings_) hand_over();
      consumer_->release_images();
      buffered_ = 0;
    }
    const StageClock::Scope reading(clock_, Stage::kRead);
    const std::span out =
        buffer_.subspan(std::exchange(buffered_, buffered_ + bytes.size()), bytes.size());
    if (catalog_.files()[number].remote) {
      reading_.prefetch_->read(window.plan, window.plan.positions.begin + entry, out);
    } else {
      const std::shared_ptr<const WatchedFile> file = reading_.files_.open(number);
      file->file().read(bytes.begin, out);
      file->check();
      has_met_disk_ |= file->file().is_cold();
    }
    setup_.meters.bytes_read += out.size();
    const Record record{{row, bytes.begin}, out};
    catalog_.check_placed(record);
    return record;
  }

  /// Returns false if the row does not fit beside those before it.
  bool parse(const Record& record) try {
    parser_(record, cells_ + count_, capacity_, scratch_);
    for (const uint32_t i : lists_)
      item_bytes_ += CellWriter::item_bytes(program_.inputs[i], columns_[i][count_]);
    const uint64_t rounding = program_.columns.size() * ChildBuffer::kAlignment;
    return count_ == 0 || lists_.empty() || item_bytes_ + rounding <= child_buffer().size();
  } catch (const CapacityRequest&) {
    if (count_ == 0) throw;
    return false;
  } catch (const Malformed& error) {
    const auto* const cell = dynamic_cast<const BadCell*>(&error);
    const auto column =
        cell ? std::optional(reading_.parsed_columns_[cell->parsed_index].column) : std::nullopt;
    throw DataError(concat(catalog_.locate(record.place, column), ": ", error.what()));
  }

  void add(const Record& record) {
    if (count_ == capacity_) hand_over();
    while (!parse(record)) hand_over();
    cells_[reading_.parsed_columns_.size() * capacity_ + count_] =
        Cell::number(catalog_.row_number(record.place.row));
    places_[count_] = record.place;
    // Images are looked at while they are still in the core's cache.
    for (const uint32_t input : images_) {
      for (uint32_t copy = 0; copy < (selection_.is_padding ? selection_.rows : 1); ++copy)
        consumer_->take_image(first_ + count_ + copy, input, record.place, columns_[input][count_]);
    }
    ++count_;
  }

  ChildBuffer& child_buffer() const { return reading_.child_buffers_[own_window_]; }

  /// The back end does its work in order, so the window can be filled again at once.
  void hand_over() {
    if (count_ > 0 && !program_.columns.empty()) {
      child_buffer().clear();
      worker_.open_window(own_window_, count_, {});
      for (uint32_t i = 0; i < program_.inputs.size(); ++i) write(i);
      worker_.flush();
      consumer_->take_columns(
          first_, own_window_,
          {0, selection_.is_padding ? selection_.rows : count_, selection_.is_padding},
          {places_, count_});
    }
    first_ += std::exchange(count_, 0);
    item_bytes_ = 0;
    scratch_.clear();
  }

  void write(uint32_t number) try {
    const Input& input = program_.inputs[number];
    if (input.is_on_host()) return;
    writer_.write(
        input, {columns_[number], count_},
        {.window = own_window_, .column = input.first_column, .last_upload = &last_upload_},
        child_buffer());
  } catch (const Malformed& error) {
    throw DataError(concat(catalog_.locate(places_[0], program_.inputs[number].column),
                           " or one after it: ", error.what()));
  }

  OpenRecords& reading_;
  const OpenSource::Setup& setup_;
  const RecordCatalog& catalog_;
  const Program& program_;
  uint32_t own_window_;
  BackendWorker& worker_;
  std::span<uint8_t> buffer_;
  StageClock& clock_;
  RecordParser parser_;
  MemoryLimit memory_limit_;
  HostBuffer memory_;
  CellWriter writer_;
  uint32_t capacity_;
  Arena scratch_;
  /// One parsed column after another, and then the row numbers.
  Cell* cells_;
  RowPlace* places_;
  /// Each input's cells, and the numbers of the inputs of images and of lists.
  std::vector<const Cell*> columns_;
  std::vector<uint32_t> images_;
  std::vector<uint32_t> lists_;
  /// Whether cells may point into their records.
  bool keeps_strings_ = false;
  bool has_met_disk_ = false;
  uint64_t last_upload_ = 0;

  // Of the selection that is being taken. So many rows were handed over, and so many are parsed.
  RowConsumer* consumer_ = nullptr;
  RowSelection selection_;
  uint32_t first_ = 0;
  uint32_t count_ = 0;
  uint64_t buffered_ = 0;
  uint64_t item_bytes_ = 0;
};

std::unique_ptr<Reader> OpenRecords::make_reader(uint32_t index, BackendWorker& worker,
                                                 std::span<uint8_t> buffer, StageClock& clock) {
  return std::make_unique<RecordReader>(*this, index, worker, buffer, clock);
}

}  // namespace

uint64_t parsing_bytes(const Program& program, uint64_t rows, const Capacities& capacities) {
  return HostBuffer::cost(table_bytes(program, rows) + capacities.parsing) +
         CellWriter::memory_bytes();
}

std::unique_ptr<OpenSource> read_records(const RecordCatalog& catalog, const Program& program,
                                         const std::vector<ParsedColumn>& parsed_columns,
                                         const OpenSource::Setup& setup) {
  return std::make_unique<OpenRecords>(catalog, program, parsed_columns, setup);
}

}  // namespace stoker
