#include <cmath>
#include <numeric>

#include "base/ranges.h"
#include "dataset/tables/survey.h"
#include "loader/records/table_supply.h"

namespace stoker {
namespace {

/// What a row's list or string takes beside its cell.
double heap_bytes(const ColumnType& type, const Extent& mean) {
  if (type.lists.empty()) return type.is_string ? mean.string_bytes * 17 / 16 : 0;
  constexpr double kRounding = 4;
  return kRounding + mean.string_bytes + 4 * mean.inner_lists +
         mean.values * (type.is_string ? 4 : size_of(type.item_dtype()));
}

/// For some rows that hold `all`: with every allowance for rounding, and a flag for each item.
uint64_t most_bytes(const ColumnType& type, const Extent& all, uint64_t rows) {
  return static_cast<uint64_t>(heap_bytes(type, all) * 9 / 8 + all.values) + 8 * rows;
}

class TableSource final : public RowSource {
 public:
  TableSource(const Dataset& dataset, const std::vector<Slot>& slots)
      : dataset_(dataset),
        catalog_(*as_table(dataset)),
        slots_(slots),
        survey_(look(kQuickSurvey)),
        by_cost_(slots.size()) {
    segments_.push_back(std::move(survey_.segments));
    std::iota(by_cost_.begin(), by_cost_.end(), 0);
    std::ranges::stable_sort(by_cost_, std::greater{},
                             [&](uint32_t slot) { return row_bytes(slot); });
  }

  RowSizes sizes() const override {
    RowSizes sizes;
    uint64_t mean = 1;
    for (uint32_t slot = 0; slot < slots_.size(); ++slot) {
      mean += row_bytes(slot);
      sizes.extents.push_back({survey_.columns[slot].mean, std::nullopt});
      const parquet::Footprint& footprint = survey_.columns[slot].footprint;
      sizes.place_bytes += footprint.dictionary + footprint.pages;
    }
    sizes.set_mean(mean, dataset_.size());
    sizes.handle_bytes = slots_.size() * sizeof(Cell);
    sizes.lane_slack = slots_.size() * CellBuilder::kBlockBytes;
    sizes.chunk_bytes = std::min(kMiB, 4096 * sizes.mean);
    return sizes;
  }

  // Seeking in a page can cost reading it, so the rows come from the starts of a few row groups.
  void sample(uint32_t slot, const Sampler& sampler) const override {
    const std::vector<Range>& groups = segments_.front();
    const uint64_t places = std::min<uint64_t>(4, groups.size());
    for (uint64_t i = 0; i < places; ++i) {
      const Range group = groups[proportion(groups.size(), i, places)];
      const uint64_t rows = std::min(
          {group.size(), kMostSamples / places, 1 + kMostSampledBytes / 8 / (1 + row_bytes(slot))});
      sample_rows(slot, {group.begin, group.begin + rows}, sampler);
    }
  }

  ReadRoom first_room() const override { return room_for(survey_); }
  ReadRoom thorough_room() const override { return room_for(look(kThoroughSurvey)); }

  uint64_t lane_bytes(const ReadRoom& room) const override { return TableSupply::lane_bytes(room); }
  uint64_t thread_bytes(const ReadRoom& room) const override {
    return TableSupply::thread_bytes(room);
  }
  FetchDemand demand(uint32_t lanes) const override { return survey_.demand(lanes); }
  uint32_t feeds(uint32_t lanes) const override {
    return lanes * TableSupply::feeds_in_lane(slots_.size(), lanes);
  }

  std::unique_ptr<RowSupply> open(const RowSupply::Setup& setup) const override {
    return std::make_unique<TableSupply>(catalog_, slots_, by_cost_, setup);
  }

 private:
  uint64_t row_bytes(uint32_t slot) const {
    return static_cast<uint64_t>(
        std::ceil(heap_bytes(slots_[slot].type, survey_.columns[slot].mean)));
  }

  Survey look(const SurveyDepth& depth) const {
    std::vector<std::optional<ColumnRead>> reads;
    reads.reserve(slots_.size());
    for (const Slot& slot : slots_) reads.emplace_back(TableSupply::read_of(slot));
    return survey(dataset_, reads, depth);
  }

  /// A thread's buffers stay as large as any column has made them, so each has room for them all.
  ReadRoom room_for(const Survey& found) const {
    ReadRoom room{found.footprints()};
    uint64_t reading = 0;
    uint64_t assembling = 0;
    for (uint32_t slot = 0; slot < slots_.size(); ++slot) {
      reading = std::max(reading, room.footprints[slot].thread);
      if (!slots_[slot].type.lists.empty())
        assembling = std::max(assembling, 64 * kKiB + 3 * row_bytes(slot) +
                                              std::min(13 * row_bytes(slot), 16 * kMiB));
    }
    for (parquet::Footprint& footprint : room.footprints)
      footprint.thread = reading + assembling + EntryDecoder::footprint();
    return room;
  }

  void sample_rows(uint32_t slot, Range rows, const Sampler& sampler) const {
    parquet::Footprint footprint = survey_.columns[slot].footprint;
    uint64_t room = 2 * rows.size() * row_bytes(slot) + CellBuilder::kBlockBytes;
    std::vector<Cell> cells(rows.size());
    Ledger ledger;
    Allowance allowance(UINT64_MAX, ledger);
    HostBuffer memory(allowance);
    for (bool is_read = false; !is_read;) {
      stop_if(sampler.cancelled);
      memory.reserve(room);
      Arena heap(Room::kWindow, {memory.data(), room});
      KeptDictionary dictionary(footprint.dictionary, allowance);
      CellTools tools(allowance);
      CellBuilder builder(slots_[slot].type, dictionary, tools, heap, cells.data());
      try {
        catalog_.glance(TableSupply::read_of(slots_[slot]), rows, builder);
        is_read = true;
      } catch (const parquet::ChunkShortfall& shortfall) {
        footprint.cover(shortfall.wanted);
        // A glance cannot keep a dictionary of large strings, but one row never needs that.
        if (shortfall.wanted.keeps_all) rows.end = rows.begin + 1;
      } catch (const RoomShortfall& shortfall) {
        room = 2 * shortfall.wanted;
      }
    }
    for (uint64_t i = 0; i < rows.size(); ++i) {
      try {
        sampler.take(cells[i]);
      } catch (const Malformed& error) {
        sampler.refuse({rows.begin + i}, error);
      }
    }
  }

  const Dataset& dataset_;
  const TableCatalog& catalog_;
  const std::vector<Slot>& slots_;
  Survey survey_;
  std::vector<uint32_t> by_cost_;
};

}  // namespace

std::unique_ptr<RowSource> table_source(const Dataset& dataset, const std::vector<Slot>& slots) {
  return std::make_unique<TableSource>(dataset, slots);
}

uint64_t most_cell_bytes(const Census& census, const std::vector<Slot>& slots, uint64_t window_rows,
                         uint32_t lanes) {
  uint64_t bytes = 0;
  for (const Slot& slot : slots)
    bytes += most_bytes(slot.type, census.in_window(slot.column, window_rows, lanes), window_rows);
  return bytes;
}

// A list is put together in buffers that grow by half, beside their old selves.
uint64_t most_assembling_bytes(const Census& census, const std::vector<Slot>& slots) {
  uint64_t bytes = 0;
  for (const Slot& slot : slots) {
    if (!slot.type.lists.empty()) bytes += most_bytes(slot.type, census.in_any(slot.column, 1), 1);
  }
  return bytes * 5 / 2;
}

}  // namespace stoker
