#include <algorithm>

#include "base/text.h"
#include "formats/snappy_blocks.h"
#include "loader/feeders/list_feeder.h"
#include "loader/feeders/nested_feeder.h"
#include "loader/feeders/string_feeder.h"
#include "loader/sources/table_source.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// Reads one subrange of one input in one read stream.
struct Cursor {
  /// Calls `take` with each stretch of its subrange, if the window is one that its set takes.
  template <class Take>
  void for_each_stretch(const Window& window, const CursorLayout& layout, Take take) const {
    const uint32_t subranges = layout.subranges;
    const std::vector<Stretch>& stretches = window.plan.read_streams[read_stream];
    if (stretches.empty() || window.number % layout.cursor_sets != cursor_set) return;
    const uint64_t first = stretches.front().offset;
    const uint64_t rows = stretches.back().offset + stretches.back().rows.size() - first;
    for (const Stretch& stretch : stretches) {
      const uint64_t begin =
          std::max<uint64_t>(stretch.offset, first + rows * subrange / subranges);
      const uint64_t end =
          std::min(stretch.offset + stretch.rows.size(), first + rows * (subrange + 1) / subranges);
      const uint64_t row = stretch.rows.begin + begin - stretch.offset;
      if (begin < end) take(Stretch{{row, row + end - begin}, static_cast<uint32_t>(begin)});
    }
  }

  uint32_t input;
  uint32_t read_stream;
  uint32_t subrange;
  uint32_t cursor_set;
  /// On the device. Its page follows.
  uint8_t* dictionary;
  /// Null for the row numbers.
  std::unique_ptr<TableCursor> pages{};
  std::unique_ptr<KeptDictionary> host_dictionary{};
  uint64_t last_upload = 0;
  Range estimated_group{};
  uint64_t estimated_end = 0;
};

class OpenTable final : public OpenSource {
 public:
  OpenTable(const TableSource& source, const Setup& setup)
      : source_(source),
        setup_(setup),
        layouts_(source.cursor_layouts(setup.layout)),
        context_(source.catalog(), setup.seeks, setup.meters.host, setup.remote),
        memory_limit_(UINT64_MAX, setup.meters.host) {
    const Layout& layout = setup.layout;
    context_.reach =
        source.skips_many_bytes() ? Lookahead::Reach::kOwnPart : Lookahead::Reach::kBeyond;
    for (uint32_t i = 0; i < layout.shape.windows; ++i)
      layout.add_child_buffer(setup.device_windows + i * layout.window.bytes, child_buffers_);
    uint8_t* next = setup.device_memory;
    for (uint32_t input = 0; input < layouts_.size(); ++input) {
      const CursorLayout& each = layouts_[input];
      for (uint32_t i = 0; i < layout.read_streams() * each.cursors(); ++i) {
        const uint32_t number = i / layout.read_streams();
        add_cursor({input, i % layout.read_streams(), number % each.subranges,
                    number / each.subranges, next});
        next += each.dictionary_capacity + each.page_capacity;
      }
    }
  }

  std::vector<uint64_t> estimate(const Window& window) override {
    std::vector<uint64_t> costs;
    costs.reserve(cursors_.size());
    for (Cursor& cursor : cursors_) {
      uint64_t& cost = costs.emplace_back();
      cursor.for_each_stretch(window, layouts_[cursor.input], [&](const Stretch& stretch) {
        cost += estimate(cursor, stretch.rows);
      });
    }
    return costs;
  }

  std::unique_ptr<Reader> make_reader(uint32_t index, BackendWorker& worker,
                                      std::span<uint8_t> buffer, StageClock& clock) override;

 private:
  friend class TableReader;

  void add_cursor(Cursor cursor) {
    const Input& input = source_.program().inputs[cursor.input];
    const ReadCapacity& read_capacity = setup_.layout.capacities->read_capacities[cursor.input];
    if (const std::optional<ColumnRead> read = TableSource::read_of(input))
      cursor.pages =
          source_.catalog().make_cursor(*read, read_capacity, context_, cursor.read_stream);
    if (TableSource::feeder_of(input) > Feeder::kLists)
      cursor.host_dictionary =
          std::make_unique<KeptDictionary>(read_capacity.dictionary, memory_limit_);
    cursors_.push_back(std::move(cursor));
  }

  uint64_t estimate(Cursor& cursor, Range rows) const {
    constexpr uint64_t kCostOfAChunk = 4 * kKiB;
    // A large page is read from its start, and most writers end one at 1 MiB.
    constexpr uint64_t kCostOfASeek = 512 * kKiB;
    const std::optional<size_t> column = source_.program().inputs[cursor.input].column;
    const ColumnEstimate& estimate = source_.size_estimate().columns[cursor.input];
    const auto bytes_of = [&](uint64_t count) {
      return static_cast<uint64_t>((source_.row_cost(cursor.input) + 0.5) *
                                   static_cast<double>(count));
    };
    uint64_t cost = bytes_of(rows.size());
    if (!column) return cost;
    Range& group = cursor.estimated_group;
    if (rows.begin < group.begin || rows.begin >= group.end) {
      group = source_.catalog().group_around(rows.begin);
      cost += kCostOfAChunk + source_.catalog().dictionary_bytes(rows.begin, *column);
    }
    const bool seeks = std::exchange(cursor.estimated_end, rows.end) != rows.begin;
    if (seeks && !estimate.whole_page)
      cost += std::min(bytes_of(rows.begin - group.begin), kCostOfASeek);
    return cost;
  }

  const TableSource& source_;
  Setup setup_;
  std::vector<CursorLayout> layouts_;
  CursorContext context_;
  MemoryLimit memory_limit_;
  std::vector<Cursor> cursors_;
  std::deque<ChildBuffer> child_buffers_;
};

class TableReader final : public Reader {
 public:
  TableReader(OpenTable& reading, BackendWorker& worker, StageClock& clock)
      : reading_(reading),
        setup_(reading.setup_),
        program_(reading.source_.program()),
        catalog_(reading.source_.catalog()),
        worker_(worker),
        workspace_(catalog_.make_workspace(reading.source_.thread_limit(*setup_.layout.capacities),
                                           setup_.meters, clock, setup_.cancelled)),
        tools_(worker, workspace_->memory_limit) {
    setup_.meters.host.add(catalog_.workspace_bytes());
  }
  TableReader(const TableReader&) = delete;
  TableReader& operator=(const TableReader&) = delete;
  ~TableReader() override { setup_.meters.host.remove(catalog_.workspace_bytes()); }

  void open(const Window& window) override {
    reading_.child_buffers_[window.buffer].clear();
    if (program_.host_columns > 0) setup_.host_windows[window.buffer].child_buffer.clear();
    if (program_.columns.empty()) return;
    worker_.open_window(window.buffer, static_cast<uint32_t>(window.plan.positions.size()),
                        window.plan.permutation);
  }

  void fill(const Window& window, std::span<const uint32_t> cursors) override {
    for (const uint32_t number : cursors) {
      Cursor& cursor = reading_.cursors_[number];
      cursor.for_each_stretch(window, reading_.layouts_[cursor.input],
                              [&](const Stretch& stretch) { read(window, cursor, stretch); });
    }
    worker_.flush();
  }

  void take(const Window& window, RowSelection rows, RowConsumer& consumer) override {
    if (!program_.columns.empty()) consumer.take_columns(0, window.buffer, rows, {});
    for (uint32_t number = 0; number < program_.inputs.size() && program_.host_columns > 0;
         ++number) {
      const Input& input = program_.inputs[number];
      for (uint32_t row = 0; row < rows.rows && input.is_on_host(); ++row) {
        const uint32_t index = window.index_at(rows.entry(row));
        consumer.take_image(
            row, number, {window.plan.row_at(index)},
            HostStrings::cell(setup_.host_windows[window.buffer], handle(input, index)));
      }
    }
  }

 private:
  uint64_t handle(const Input& input, uint32_t index) const {
    return input.first_column * setup_.layout.sizes.window_rows + index;
  }

  /// Says whose any error is.
  void read(const Window& window, Cursor& cursor, const Stretch& stretch) try {
    feed(window, cursor, stretch);
  } catch (ReadCapacityRequest& request) {
    request.input = cursor.input;
    throw;
  } catch (const OverLimit& over) {
    throw ReadCapacityRequest({.thread = over.wanted}, cursor.input);
  } catch (const BlockRefusal&) {
    throw Refusal(cursor.input, stretch.rows.begin);
  } catch (const Malformed& error) {
    throw DataError(concat(reading_.source_.locate({stretch.rows.begin}, cursor.input),
                           " or one after it: ", error.what()));
  }

  void feed(const Window& window, Cursor& cursor, const Stretch& stretch) {
    const Input& input = program_.inputs[cursor.input];
    const CursorLayout& layout = reading_.layouts_[cursor.input];
    const auto read_into = [&](LevelsSink&& feeder) {
      cursor.pages->read(stretch.rows, *workspace_, feeder);
      feeder.finish();
    };
    const Feeder feeder = TableSource::feeder_of(input);
    if (feeder == Feeder::kImages) {
      HostWindow& host = setup_.host_windows[window.buffer];
      HostStrings column(host, handle(input, stretch.offset));
      return read_into(StringFeeder(input.type, *cursor.host_dictionary, tools_.decoder,
                                    tools_.writer.buffers(), column, host.child_buffer, {}));
    }

    const std::span page_memory(cursor.dictionary + layout.dictionary_capacity,
                                layout.page_capacity);
    const DecodeTarget target{window.buffer,     input.first_column, stretch.offset,
                              cursor.dictionary, page_memory,        &cursor.last_upload};
    worker_.aim(target);
    ChildBuffer& child_buffer = reading_.child_buffers_[window.buffer];
    const RefusedChunks& refused = setup_.layout.capacities->refused;
    const bool is_refused =
        !refused.empty() && refused.has(cursor.input, catalog_.group_around(stretch.rows.begin));
    PageSink* const pages = is_refused ? nullptr : worker_.pages();
    SliceMapper numbers(input, worker_.makes_ids(input), tools_.decoder, worker_, pages,
                        is_refused ? BlockUse::kNone : layout.block_use);
    switch (feeder) {
      case Feeder::kRowNumbers:
        return add_row_numbers(stretch.rows);
      case Feeder::kLists:
        return read_into(ListFeeder(numbers, worker_, size_of(input.dtype), child_buffer,
                                    layout.child_block_bytes));
      case Feeder::kStrings:
        return read_into(StringFeeder(input.type, *cursor.host_dictionary, tools_.decoder,
                                      tools_.writer.buffers(), worker_, child_buffer,
                                      {stretch.rows.size(), layout.dictionary_capacity, pages}));
      case Feeder::kNested:
        return read_into(
            NestedFeeder(input, *cursor.host_dictionary, tools_, target, child_buffer));
      default:
        return read_into(std::move(numbers));
    }
  }

  void add_row_numbers(Range rows) {
    PageSlice slice{.format = {.file_size = 8, .size = 8}, .coding = Coding::kRowNumbers};
    for (slice.first_row = rows.begin; slice.first_row < rows.end; slice.first_row += slice.rows) {
      slice.rows = slice.count =
          static_cast<uint32_t>(std::min<uint64_t>(kSliceRows, rows.end - slice.first_row));
      worker_.add_rows(slice);
    }
  }

  OpenTable& reading_;
  const OpenSource::Setup& setup_;
  const Program& program_;
  const TableCatalog& catalog_;
  BackendWorker& worker_;
  std::unique_ptr<Workspace> workspace_;
  FeedTools tools_;
};

std::unique_ptr<Reader> OpenTable::make_reader(uint32_t /*index*/, BackendWorker& worker,
                                               std::span<uint8_t> /*buffer*/, StageClock& clock) {
  return std::make_unique<TableReader>(*this, worker, clock);
}

}  // namespace

std::unique_ptr<OpenSource> TableSource::open(const OpenSource::Setup& setup) const {
  return std::make_unique<OpenTable>(*this, setup);
}

}  // namespace stoker
