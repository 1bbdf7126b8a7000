#include "loader/tables/lane_reader.h"

#include "loader/feeders/list_feeder.h"

namespace stoker {
namespace {

void add_row_numbers(Range rows, PieceSink& sink) {
  Piece piece;
  piece.coding = Coding::kRowNumbers;
  piece.format = {.file_size = 8, .size = 8};
  for (piece.first_row = rows.begin; piece.first_row < rows.end; piece.first_row += piece.rows) {
    piece.rows = piece.count =
        static_cast<uint32_t>(std::min<uint64_t>(kPieceRows, rows.end - piece.first_row));
    sink.add_rows(piece);
  }
}

}  // namespace

template <class Take>
void LaneReader::Cursor::for_each_stretch(const WindowPlan& plan, uint64_t number,
                                          const Layout::Column& column, Take take) const {
  const uint32_t stripes = column.stripes;
  const std::vector<Stretch>& stretches = plan.lanes[lane];
  if (stretches.empty() || number % column.turns != turn) return;
  const uint64_t first = stretches.front().offset;
  const uint64_t rows = stretches.back().offset + stretches.back().rows.size() - first;
  for (const Stretch& stretch : stretches) {
    const uint64_t begin = std::max<uint64_t>(stretch.offset, first + rows * stripe / stripes);
    const uint64_t end =
        std::min(stretch.offset + stretch.rows.size(), first + rows * (stripe + 1) / stripes);
    const uint64_t row = stretch.rows.begin + begin - stretch.offset;
    if (begin < end) take(Stretch{{row, row + end - begin}, static_cast<uint32_t>(begin)});
  }
}

LaneReader::LaneReader(const Workload& workload, const Layout& layout, const WindowLayout& window,
                       uint8_t* arena, parquet::PageIndex& index, Ledger& ledger,
                       RemoteReading* remote)
    : workload_(workload),
      layout_(layout),
      windows_(arena),
      window_bytes_(window.bytes),
      context_(workload.catalog, index, ledger, remote) {
  context_.reach =
      workload.skips_many_bytes() ? Lookahead::Reach::kOwnPart : Lookahead::Reach::kBeyond;
  for (uint32_t i = 0; i < layout.shape.windows; ++i)
    heaps_.emplace_back(Room::kWindow,
                        std::span(arena + i * window.bytes + window.heap.begin, window.heap.bytes));
  uint8_t* dictionary = arena + layout.dictionaries_offset;
  for (uint32_t source = 0; source < layout.footprints.size(); ++source) {
    const parquet::Footprint& footprint = layout.footprints[source];
    const std::optional<ColumnRead> read = Workload::read_of(workload.program.sources[source]);
    const Layout::Column& column = layout.columns[source];
    for (uint32_t i = 0; i < layout.lanes * column.cursors(); ++i) {
      const uint32_t lane = i % layout.lanes;
      cursors_.push_back(
          {source, lane, i / layout.lanes % column.stripes, i / layout.lanes / column.stripes,
           read ? workload.catalog.make_cursor(*read, footprint, context_, lane) : nullptr,
           dictionary});
      dictionary += footprint.dictionary_slot() + column.page_slot;
    }
  }
}

std::vector<uint64_t> LaneReader::estimate(const WindowPlan& plan, uint64_t number) {
  constexpr uint64_t kCostOfAChunk = 4 * kKiB;
  // A large page is read from its start, and most writers end one at 1 MiB.
  constexpr uint64_t kCostOfASeek = 512 * kKiB;
  std::vector<uint64_t> costs;
  costs.reserve(cursors_.size());
  for (Cursor& cursor : cursors_) {
    uint64_t& cost = costs.emplace_back();
    const std::optional<size_t> column = workload_.program.sources[cursor.source].column;
    const ColumnSurvey& survey = workload_.survey.columns[cursor.source];
    const auto bytes_of = [&](uint64_t rows) {
      return static_cast<uint64_t>((survey.stored_bytes_per_row + 0.5) * static_cast<double>(rows));
    };
    cursor.for_each_stretch(
        plan, number, layout_.columns[cursor.source], [&](const Stretch& stretch) {
          cost += bytes_of(stretch.rows.size());
          if (!column) return;
          const uint64_t row = stretch.rows.begin;
          Range& group = cursor.estimated_group;
          if (row < group.begin || row >= group.end) {
            group = workload_.catalog.group_around(row);
            cost += kCostOfAChunk + workload_.catalog.dictionary_bytes(row, *column);
          }
          const bool seeks = std::exchange(cursor.estimated_end, stretch.rows.end) != row;
          if (seeks && !survey.whole_page)
            cost += std::min(bytes_of(row - group.begin), kCostOfASeek);
        });
  }
  return costs;
}

void LaneReader::read(uint32_t cursor, const WindowPlan& plan, uint64_t number, uint32_t window,
                      parquet::Workspace& workspace, EntryDecoder& decoder, BackendWorker& worker) {
  Cursor& own = cursors_[cursor];
  const SourceColumn& source = workload_.program.sources[own.source];
  const Layout::Column& column = layout_.columns[own.source];
  const std::span page_slot(own.dictionary + layout_.footprints[own.source].dictionary_slot(),
                            column.page_slot);
  const auto for_each_stretch = [&](auto take) {
    own.for_each_stretch(plan, number, column, [&](const Stretch& stretch) {
      worker.aim({window, own.source, stretch.offset, own.dictionary, page_slot, &own.last_upload});
      take(stretch.rows);
    });
  };
  if (!source.column) return for_each_stretch([&](Range rows) { add_row_numbers(rows, worker); });

  PieceMapper numbers(workload_.types[own.source], source, worker.makes_ids(source), decoder,
                      worker, worker.pages(), column.block_use);
  ListFeeder lists(numbers, worker, size_of(source.dtype), windows_ + window * window_bytes_,
                   heaps_[window], column.heap_block);
  try {
    for_each_stretch([&](Range rows) {
      if (!source.is_list) return own.pages->read(rows, workspace, numbers);
      own.pages->read(rows, workspace, lists);
      lists.close_row();
    });
  } catch (parquet::ChunkShortfall& shortfall) {
    shortfall.column = own.source;
    throw;
  }
}

}  // namespace stoker
