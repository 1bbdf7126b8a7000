#include "backend/cpu/list_decode.h"

#include <algorithm>

namespace stoker::cpu {
namespace {

/// Lies in the part of the scratch that otherwise only gathering uses.
struct RowScratch {
  uint64_t spans[kPieceRows + kOverrun];
  uint8_t is_defined[kPieceRows + 4 * kOverrun];
  uint8_t null_entries[kPieceRows];
};
static_assert(sizeof(RowScratch) <= sizeof(Scratch::rows));

uint64_t row_of(const Piece& piece, const ListPiece& lists, uint64_t entry) {
  uint64_t begun = piece.first_row;
  for (uint32_t i = 0; i <= entry; ++i) begun += lists.begins_row(i) ? 1 : 0;
  return begun - 1;
}

}  // namespace

DecodedLists decode_lists(const Piece& piece, const ListPiece& lists, const uint8_t* dictionary,
                          uint8_t* window, const NullItems& null_items, const Kernels& kernels,
                          Scratch& scratch) {
  static constexpr PackedRun kBytes{0, 0, 0, 8};
  auto& rows = *reinterpret_cast<RowScratch*>(scratch.rows);
  DecodedLists result{{.format = ListSpan::kFormat, .rows = lists.whole_rows, .defined_level = 1}};
  result.fault = kernels.decode(
      {piece, dictionary, window + lists.start, rows.null_entries, nullptr}, scratch);
  if (result.fault.kind != FaultKind::kNone)
    result.fault.row = row_of(piece, lists, result.fault.row - piece.first_row);

  const uint32_t* const levels = piece.count < piece.rows ? scratch.indices : nullptr;
  const uint32_t size = piece.format.size;
  uint32_t defined_rows = 0;
  uint32_t without_items = 0;
  uint32_t entry = lists.begins_row(0) ? 0 : lists.next_row(0);
  for (uint32_t row = 0; row < lists.whole_rows; ++row) {
    const uint32_t level = levels != nullptr ? levels[entry] : piece.defined_level;
    rows.spans[defined_rows] = lists.span_at(entry, level, size).pack();
    defined_rows += rows.is_defined[row] = lists.is_null_list(level) ? 0 : 1;
    const uint32_t begin = std::exchange(entry, lists.next_row(entry));
    without_items += level < lists.item_level && entry == begin + 1 ? 1 : 0;
  }
  result.spans.count = defined_rows;
  result.spans.values = {reinterpret_cast<const uint8_t*>(rows.spans), nullptr, 8 * defined_rows};
  result.spans.levels = {rows.is_defined, &kBytes, lists.whole_rows, 1};

  // Most often, empty and null lists are all that lack a value.
  for (uint32_t i = 0; i < piece.rows && piece.count + without_items < piece.rows; ++i) {
    if (levels[i] == piece.defined_level) continue;
    if (lists.is_stray(i, levels[i]) && result.fault.kind == FaultKind::kNone)
      result.fault = {row_of(piece, lists, i), 0, FaultKind::kStrayEntry};
    if (levels[i] < lists.item_level) continue;
    null_items.add(window, lists.start + uint64_t{i} * size);
    result.has_null_items = true;
  }
  return result;
}

}  // namespace stoker::cpu
