#include "loader/row_room.h"

#include <algorithm>

#include "loader/records/values/list_room.h"

namespace stoker {

RowRoom::RowRoom(const RecordProgram& program, const RowSpread& spread)
    : window_bytes_per_row(spread.mean * 9 / 8 + 4),
      window_slack(2 * spread.large),
      list_room(likely_list_room(program, spread.extents)) {}

void RowRoom::enlarge(const RoomShortfall& shortfall, const RecordProgram& program,
                      const RowSpread& spread, uint64_t heap) {
  const auto add_a_third = [](uint64_t& room, uint64_t most) {
    const uint64_t more = room + room / 3 + 1;
    room = room < most ? std::min(more, most) : more;
  };
  if (shortfall.room == Room::kLists) {
    add_a_third(list_room, ample_list_room(program, spread.extents));
    list_room = round_up(std::max(list_room, shortfall.wanted), 256);
    return;
  }
  add_a_third(window_bytes_per_row, spread.large);
  if (spread.is_bounded) return;
  // Once there is room for the whole of a table, more for each row adds nothing.
  window_slack += std::max(shortfall.wanted - std::min(shortfall.wanted, heap),
                           heap > spread.total ? heap / 8 : 0);
}

// A table's large rows may all lie together, so there is room for all of a small table, and more
// once the means have been found wanting.
void RowRoom::make_ample(const RecordProgram& program, const RowSpread& spread, uint64_t rows,
                         bool is_outgrown) {
  const uint64_t clump = is_outgrown ? 16 * kMiB : kMiB / 2;
  const uint64_t steps = std::min(divide_up(rows, program.scalars.batch_rows), clump);
  const uint64_t all_lists = steps * std::min(likely_list_room(program, spread.extents), clump);
  list_room = std::max(
      {2 * list_room, ample_list_room(program, spread.extents), std::min(all_lists, clump)});
  window_bytes_per_row += window_bytes_per_row / 2;
  // Long lists can take four times their size, since they move as they grow.
  const uint64_t clumped = std::min(std::min(rows, clump) * spread.mean, clump);
  window_slack = std::max(2 * window_slack, (is_outgrown ? 4 : 2) * clumped);
}

std::vector<RowRoom> RowRoom::last_resorts(const RecordProgram& program, const RowSpread& spread,
                                           uint64_t rows, Occasion occasion,
                                           const std::function<Census()>& take_census) const {
  RowRoom guessed = *this;
  guessed.make_ample(program, spread, rows, occasion == Occasion::kOutgrown);
  if (census || occasion == Occasion::kEstimate) return {guessed};
  // This one owes nothing to the rows met so far, so the next loader will arrive at it too.
  RowRoom measured(program, spread);
  measured.make_ample(program, spread, rows, false);
  guessed.census = measured.census = std::make_shared<const Census>(take_census());
  if (measured.census->is_whole()) return {measured};
  return {measured, guessed};
}

void RowRoom::fit(const RecordProgram& program, const RowSpread& spread, const Geometry& geometry,
                  uint64_t rows, uint64_t heap) {
  window_slack += heap - std::min(heap, heap_bytes(rows, spread));
  const uint64_t batch_rows = program.scalars.batch_rows;
  std::vector<ColumnExtent> extents;
  for (const Slot& slot : program.slots) {
    Extent most = census->in_batch(slot.column, batch_rows, geometry);
    for (const auto part : Extent::kParts) most.*part /= static_cast<double>(batch_rows);
    extents.push_back({most, most});
  }
  list_room = std::max(list_room, ample_list_room(program, extents));
}

}  // namespace stoker
