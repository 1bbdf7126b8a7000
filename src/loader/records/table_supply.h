#pragma once

#include <deque>

#include "loader/feeders/cell_builder.h"
#include "loader/records/row_source.h"

namespace stoker {

/// Decodes a table's columns into windows of cells. A feed is some of the columns of one lane.
class TableSupply final : public RowSupply {
 public:
  static ColumnRead read_of(const Slot& slot) {
    return {slot.column,
            {size_of(slot.type.item_dtype()), slot.type.is_string},
            slot.type.reading == Reading::kText};
  }
  static uint32_t feeds_in_lane(size_t slots, uint32_t lanes);
  static uint64_t lane_bytes(const ReadRoom& room);
  static uint64_t thread_bytes(const ReadRoom& room);

  /// `by_cost` has the slots' numbers, the slowest to read first.
  TableSupply(const TableCatalog& catalog, const std::vector<Slot>& slots,
              const std::vector<uint32_t>& by_cost, const Setup& setup);

  std::unique_ptr<RowReader> make_reader(std::span<uint8_t> buffer, StageClock& clock) override;

 private:
  class Reader;

  const std::vector<Slot>& slots_;
  const std::vector<uint32_t>& by_cost_;
  Setup setup_;
  CursorContext context_;
  Allowance allowance_;
  /// Both are slot by slot, and then lane by lane.
  std::vector<std::unique_ptr<TableCursor>> cursors_;
  std::deque<KeptDictionary> dictionaries_;
};

}  // namespace stoker
