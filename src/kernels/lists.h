#pragma once

#include <algorithm>

#include "device/backend.h"
#include "kernels/kernel.h"
#include "kernels/slab_state.h"

// A block takes a tile: some rows of one key. It finds their lists with a thread for each, and then
// copies them with a thread for each item.
namespace stoker::gpu {

struct ListTile {
  static constexpr uint32_t kThreads = DeviceLists::kMostTileRows;

  STOKER_SHARED ListTile(const DeviceLists& lists, uint32_t rows, uint32_t number)
      : in_key(lists.tiles(rows)),
        key(number / in_key),
        first(number % in_key * lists.tile_rows),
        count(std::min(lists.tile_rows, rows - first)) {}

  uint32_t in_key;
  uint32_t key;
  uint32_t first;
  uint32_t count;
};

/// A tile's lists, in shared memory, as if they lay end to end.
struct TileItems {
  static constexpr uint32_t kThreads = ListTile::kThreads;
  using Lengths = PerLane<uint32_t, kThreads>;

  /// Takes `span_of(row)` for each of the tile's rows. Returns the items of all.
  template <class SpanOf>
  STOKER_SHARED uint64_t fill(const Team& team, const ListTile& tile, Lengths& lengths,
                              SpanOf span_of) {
    PerLane<uint64_t, kThreads> ends;
    team.each_unsynced([&](uint32_t lane) {
      const ListSpan span = lane < tile.count ? span_of(tile.first + lane) : ListSpan{};
      ends[lane] = lengths[lane] = span.length;
      starts[lane] = span.start;
    });
    const uint64_t total = team.scan(ends, scan);
    team.each_unsynced([&](uint32_t lane) { firsts[lane] = ends[lane] - lengths[lane]; });
    team.sync();
    return total;
  }

  STOKER_SHARED uint64_t fill(const Team& team, const ListTile& tile, Lengths& lengths,
                              const Stash& stash) {
    return fill(team, tile, lengths,
                [&](uint32_t row) { return ListSpan::unpack(stash.spans_of(tile.key)[row]); });
  }

  STOKER_SHARED uint32_t row_of(uint64_t item) const {
    uint32_t row = 0;
    for (uint32_t step = kThreads / 2; step > 0; step /= 2)
      row += firsts[row + step] <= item ? step : 0;
    return row;
  }

  ScanMemory<kThreads> scan;
  uint64_t firsts[kThreads];
  uint64_t starts[kThreads];
};

struct MoveItems {
  static constexpr uint32_t kThreads = 256;
  using Shared = NoSharedMemory;

  Grid grid() const { return {blocks_for(move.from.length, kThreads)}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    team.each_unsynced([&](uint32_t lane) {
      const uint32_t item = block.x * kThreads + lane;
      if (item < move.from.length) move.move_item(window, nulls, item);
    });
  }

  uint8_t* window;
  NullItems nulls;
  ListMove move;
};

/// Takes a job's rows for the ragged tensors.
struct StashLists {
  static constexpr uint32_t kThreads = ListTile::kThreads;

  struct Shared {
    TileItems items;
    uint64_t base;
  };

  Grid grid() const { return {lists.tiles(rows) * program.key_count}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    TileItems& items = shared.items;
    const ListTile tile(lists, rows, block.x);
    const uint32_t index = program.keys[tile.key].element;
    const ListReader reader(program, read_only, program.elements[index]);
    const uint32_t size = size_of(program.elements[index].result);
    TileItems::Lengths lengths;
    const uint64_t total = items.fill(team, tile, lengths, [&](uint32_t row) {
      return reader.span(job.permutation(job.first + row));
    });
    team.once_unsynced([&] {
      shared.base = atomic_add(lists.state->stashed, round_up(total * size, Stash::kAlignment));
    });
    team.sync();

    const uint64_t base = shared.base;
    team.each_unsynced([&](uint32_t lane) {
      if (lane >= tile.count) return;
      lists.stash.spans_of(tile.key)[job.slab_row + tile.first + lane] =
          ListSpan{base + items.firsts[lane] * size, lengths[lane]}.pack();
    });
    if (base + total * size > lists.stash.room) return;
    team.share_unsynced(total, 0, 1, [&](uint64_t i) {
      const uint32_t row = items.row_of(i);
      FaultKind fault = FaultKind::kNone;
      store_sized(lists.stash.items + base + i * size, size,
                  reader.result(items.starts[row], i - items.firsts[row], fault));
      if (fault != FaultKind::kNone)
        lists.state->report(job.slab_row + tile.first + row, index, fault);
    });
  }

  ProgramView program;
  DeviceLists lists;
  /// The window.
  const uint8_t* read_only;
  Gather job;
  uint32_t rows = rows_to_stash(job.stand_in, job.slab_row, job.rows);
};

/// The arguments of the kernels below, which lay out a slab's lists when launched in this order.
struct ListLayout {
  STOKER_SHARED uint32_t tiles() const { return lists.tiles(job.rows) * program.key_count; }

  ProgramView program;
  DeviceLists lists;
  ListJob job;
};

struct ChoosePadding : ListLayout {
  static constexpr uint32_t kThreads = 256;
  using Shared = NoSharedMemory;

  Grid grid() const {
    return {job.stashed_rows() < job.rows ? blocks_for(job.stashed_rows(), kThreads) : 0};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    team.each_unsynced([&](uint32_t lane) {
      const uint32_t row = block.x * kThreads + lane;
      if (row < job.stashed_rows())
        atomic_max(lists.state->padding_rank, rank_as_padding(program, lists.stash, row));
    });
  }
};

struct PadRows : ListLayout {
  static constexpr uint32_t kThreads = 256;
  using Shared = NoSharedMemory;

  Grid grid() const { return {job.rows - std::min(job.rows, job.stashed_rows())}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    team.each_unsynced([&](uint32_t lane) {
      pad_row(program, lists.stash, job, lists.state->padding_rank, job.stashed_rows() + block.x,
              lane, kThreads);
    });
  }
};

struct CountTiles : ListLayout {
  static constexpr uint32_t kThreads = ListTile::kThreads;
  using Shared = TileItems;

  Grid grid() const { return {tiles()}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& items) const {
    TileItems::Lengths lengths;
    const uint64_t total =
        items.fill(team, ListTile(lists, job.rows, block.x), lengths, lists.stash);
    team.once_unsynced([&] { lists.tile_firsts[block.x] = total; });
  }
};

/// One block turns the tiles' counts into the items before each, and tells the host the outcome.
struct PlaceTensors : ListLayout {
  static constexpr uint32_t kThreads = 1024;
  using Shared = ScanMemory<kThreads>;

  Grid grid() const { return {}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& /*block*/,
                                Shared& shared) const {
    const uint32_t count = tiles();
    uint64_t carry = 0;
    for (uint32_t first = 0; first <= count; first += kThreads) {
      PerLane<uint64_t, kThreads> own;
      PerLane<uint64_t, kThreads> ends;
      team.each_unsynced([&](uint32_t lane) {
        ends[lane] = own[lane] = first + lane < count ? lists.tile_firsts[first + lane] : 0;
      });
      const uint64_t total = team.scan(ends, shared);
      team.each_unsynced([&](uint32_t lane) {
        if (first + lane <= count) lists.tile_firsts[first + lane] = carry + ends[lane] - own[lane];
      });
      carry += total;
    }
    team.sync();
    team.once_unsynced([&] { place_and_judge(); });
  }

 private:
  STOKER_SHARED void place_and_judge() const {
    const uint64_t in_key = lists.tiles(job.rows);
    uint64_t place = 0;
    for (uint32_t t = 0; t < program.tensor_count; ++t) {
      const TensorPlan& tensor = program.tensors[t];
      if (!tensor.is_ragged()) continue;
      const uint64_t* const firsts = lists.tile_firsts + tensor.first_key * in_key;
      const uint64_t items = firsts[tensor.width * in_key] - firsts[0];
      lists.reported_items[t] = lists.items[t] = items;
      lists.places[t] = place;
      place += RaggedShape(tensor, job.rows, items).bytes;
    }
    lists.report->lists = lists.state->lists =
        judge(program, job, lists.items, lists.state->stashed > lists.stash.room);
    tell_host(lists.report->are_lists_judged);
  }
};

struct WriteRagged : ListLayout {
  static constexpr uint32_t kThreads = ListTile::kThreads;
  using Shared = TileItems;

  Grid grid() const { return {tiles()}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& items) const {
    const ListTile tile(lists, job.rows, block.x);
    const ListKey key = program.keys[tile.key];
    const TensorPlan& tensor = program.tensors[key.tensor];
    const uint32_t first_tile = tensor.first_key * tile.in_key;
    const uint64_t before = lists.tile_firsts[block.x] - lists.tile_firsts[first_tile];
    TileItems::Lengths lengths;
    const uint64_t total = items.fill(team, tile, lengths, lists.stash);
    team.each_unsynced([&](uint32_t lane) {
      const uint64_t begin = before + items.firsts[lane];
      if (begin <= tensor.most_items && begin + lengths[lane] > tensor.most_items)
        lists.state->report(tile.first + lane, key.element, FaultKind::kOverCapacity);
    });
    if (lists.state->lists.kind != ListOutcome::Kind::kWritten) return;

    const uint64_t all_items = lists.items[key.tensor];
    const RaggedShape shape(tensor, job.rows, all_items);
    uint8_t* const values = job.room + lists.places[key.tensor];
    const uint32_t offset_size = size_of(tensor.offsets_dtype);
    team.each_unsynced([&](uint32_t lane) {
      if (lane >= tile.count) return;
      const uint64_t list = uint64_t{tile.key - tensor.first_key} * job.rows + tile.first + lane;
      uint8_t* const offset = values + shape.value_bytes + list * offset_size;
      if (list == 0) store_sized(offset, offset_size, 0);
      store_sized(offset + offset_size, offset_size, before + items.firsts[lane] + lengths[lane]);
    });

    const uint32_t size = size_of(tensor.dtype);
    const uint32_t stashed_size = size_of(program.elements[key.element].result);
    team.share_unsynced(total, 0, 1, [&](uint64_t i) {
      const uint32_t row = items.row_of(i);
      const uint8_t* const item =
          lists.stash.items + items.starts[row] + (i - items.firsts[row]) * stashed_size;
      store_sized(values + (before + i) * size, size, unstash(item, stashed_size, size));
    });
    team.share_unsynced(shape.values - all_items, block.x - first_tile, tensor.width * tile.in_key,
                        [&](uint64_t i) { store_sized(values + (all_items + i) * size, size, 0); });
  }
};

/// Reports the slab, unless its lists must be laid out again.
struct ReportFaults : ListLayout {
  static constexpr uint32_t kThreads = 1;
  using Shared = NoSharedMemory;

  Grid grid() const { return {}; }

  STOKER_SHARED void operator()(const Team& /*team*/, const ThreadBlock& /*block*/,
                                Shared& /*shared*/) const {
    if (lists.state->lists.is_final()) report_slab(lists.state, lists.report);
  }
};

}  // namespace stoker::gpu
