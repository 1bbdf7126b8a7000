#include "device/cpu/list_decode.h"

#include <array>
#include <bit>

namespace stoker::cpu {
namespace {

/// Lies in the part of the scratch that otherwise only gathering uses.
struct RowScratch {
  uint64_t offset_lengths[kSliceRows + kOverrun];
  uint8_t is_defined[kSliceRows + 4 * kOverrun];
  uint8_t null_entries[kSliceRows];
  uint16_t starts[32 * ListSlice::kMostWords + 8];
};
static_assert(sizeof(RowScratch) <= sizeof(Scratch::rows));

uint64_t row_of(const PageSlice& slice, const ListSlice& lists, uint64_t entry) {
  uint64_t begun = slice.first_row;
  for (uint32_t i = 0; i <= entry; ++i) begun += lists.begins_row(i) ? 1 : 0;
  return begun - 1;
}

using Positions = std::array<uint16_t, 8>;

/// For each byte, where its bits are set.
constexpr auto kSetBits = [] {
  std::array<Positions, 256> table{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    for (uint16_t bit = 0, found = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) != 0) table[byte][found++] = bit;
    }
  }
  return table;
}();

/// The entries that begin the whole rows, and then the one after those. It goes by table, since a
/// loop over the set bits would end where no processor can predict.
void find_starts(const ListSlice& lists, uint16_t* starts) {
  using Vector = uint16_t __attribute__((vector_size(sizeof(Positions))));
  const uint16_t* const last = starts + lists.whole_rows;
  const uint32_t* word = lists.row_starts;
  for (Vector first{}; starts <= last;) {
    for (uint32_t bits = *word++, i = 0; i < 4; ++i, bits >>= 8, first += 8) {
      const Vector found = std::bit_cast<Vector>(kSetBits[bits & 255]) + first;
      std::memcpy(starts, &found, sizeof found);
      starts += std::popcount(bits & 255);
    }
  }
}

struct RowCounts {
  uint32_t defined = 0;
  /// Null or empty, and with no further entry.
  uint32_t without_items = 0;
};

/// With no `levels`, every entry is an item, and `is_defined` is left alone. `lists` is a copy, so
/// that no store can be thought to change it.
RowCounts find_offset_lengths(ListSlice lists, const uint32_t* levels, uint32_t size,
                              RowScratch& rows) {
  find_starts(lists, rows.starts);
  const auto entries = [&](size_t row) -> uint32_t {
    return rows.starts[row + 1] - rows.starts[row];
  };
  // No list of one page slice is long, so the fields of its word can simply be added.
  static_assert(kSliceRows < kLongList);
  const uint64_t first = OffsetLength{lists.start, 0}.pack();
  const auto offset_length = [&](size_t row, uint32_t length) {
    return first + (uint64_t{rows.starts[row] * size} << kListLengthBits) + length;
  };
  if (levels == nullptr) {
    for (size_t row = 0; row < lists.whole_rows; ++row)
      rows.offset_lengths[row] = offset_length(row, entries(row));
    return {lists.whole_rows};
  }
  RowCounts counts;
  for (uint32_t row = 0; row < lists.whole_rows; ++row) {
    const uint32_t level = levels[rows.starts[row]];
    const uint32_t has_items = level >= lists.item_level;
    rows.offset_lengths[counts.defined] = offset_length(row, entries(row) * has_items);
    counts.without_items += (1 - has_items) & (entries(row) == 1);
    counts.defined += rows.is_defined[row] = !lists.is_null_list(level);
  }
  return counts;
}

}  // namespace

DecodedLists decode_lists(const PageSlice& slice, const ListSlice& lists, const uint8_t* dictionary,
                          uint8_t* window, const NullItems& null_items, const Kernels& kernels,
                          Scratch& scratch) {
  static constexpr PackedRun kBytes{0, 0, 0, 8};
  auto& rows = *reinterpret_cast<RowScratch*>(scratch.rows);
  DecodedLists result{
      {.format = OffsetLength::kFormat, .rows = lists.whole_rows, .defined_level = 1}};
  result.fault = kernels.decode(
      {slice, dictionary, window + lists.start, rows.null_entries, nullptr}, scratch);
  if (result.fault.kind != FaultKind::kNone)
    result.fault.row = row_of(slice, lists, result.fault.row - slice.first_row);

  const uint32_t* const levels = scratch.indices;
  const uint32_t size = slice.format.size;
  const auto [defined_rows, without_items] =
      find_offset_lengths(lists, slice.count < slice.rows ? levels : nullptr, size, rows);
  result.offset_lengths.count = defined_rows;
  result.offset_lengths.values = {reinterpret_cast<const uint8_t*>(rows.offset_lengths), nullptr,
                                  8 * defined_rows};
  result.offset_lengths.levels = {rows.is_defined, &kBytes, lists.whole_rows, 1};

  // Most often, empty and null lists are all that lack a value.
  for (uint32_t i = 0; i < slice.rows && slice.count + without_items < slice.rows; ++i) {
    if (levels[i] == slice.defined_level) continue;
    if (lists.is_stray(i, levels[i]) && result.fault.kind == FaultKind::kNone)
      result.fault = {row_of(slice, lists, i), 0, FaultKind::kStrayEntry};
    if (levels[i] < lists.item_level) continue;
    null_items.add(window, lists.start + uint64_t{i} * size);
    result.has_null_items = true;
  }
  return result;
}

}  // namespace stoker::cpu
