#include "loader/feeders/nested_feeder.h"

namespace stoker {

void NestedFeeder::add_dictionary(const Entries& entries, uint32_t first_entry) {
  if (input_.view == View::kLength) return entries.pass_over_strings();
  dictionary_.add(entries, first_entry, input_.type, tools_.decoder);
}

void NestedFeeder::add_rows(const Entries& entries) {
  if (entries.repetitions != nullptr)
    return input_.view == View::kLength ? count_items(entries) : assemble(entries);
  // The file lacks the column.
  for (uint32_t i = 0; i < entries.piece.rows; ++i) add_cell() = {};
}

void NestedFeeder::count_items(const Entries& entries) {
  entries.pass_over_strings();
  const uint8_t* const levels = tools_.decoder.levels(entries.piece);
  const uint8_t item_level = entries.stored->item_levels.front();
  for (uint32_t i = 0; i < entries.piece.rows; ++i) {
    const uint8_t repetition = entries.repetitions[i];
    if (repetition == 0) {
      add_cell() = levels[i] + 1 < item_level ? Cell{} : Cell::list(nullptr, 0);
    } else if (count_ == 0 || cells_[count_ - 1].count == 0 || levels[i] < item_level) {
      throw Malformed(explain(FaultKind::kStrayEntry, {}));
    }
    cells_[count_ - 1].count += repetition <= 1 && levels[i] >= item_level ? 1 : 0;
  }
}

void NestedFeeder::assemble(const Entries& entries) {
  const Piece& piece = entries.piece;
  const ColumnType& column = input_.type;
  EntryDecoder& decoder = tools_.decoder;
  RowAssembler& row = tools_.row;
  const bool has_indices = column.is_string && entries.strings == nullptr && piece.count > 0;
  DictionaryStrings named(dictionary_, has_indices ? decoder.indices(piece) : nullptr);
  StringReader& strings = entries.strings != nullptr ? *entries.strings : named;
  const uint32_t size = size_of(column.item_dtype());
  const uint8_t* number =
      column.is_string ? nullptr : decoder.numbers(entries, column, dictionary_.numbers());
  const uint8_t* const levels = decoder.levels(piece);
  for (uint32_t i = 0; i < piece.rows; ++i) {
    if (entries.repetitions[i] == 0) {
      close_row();
      row.open(*entries.stored, levels[i]);
    }
    if (!row.place(*entries.stored, entries.repetitions[i], levels[i])) continue;
    const bool is_defined = levels[i] == piece.defined_level;
    if (column.is_string) {
      const uint64_t length = is_defined ? strings.next() : 0;
      strings.copy(length, row.add_string(length));
    } else {
      row.add_number(is_defined ? std::exchange(number, number + size) : nullptr, size);
    }
  }
}

void NestedFeeder::close_row() {
  if (!tools_.row.is_open()) return;
  const uint64_t size = tools_.row.size();
  if (!tools_.rows.holds(row_bytes_ + size)) {
    flush();
    tools_.rows.reserve(std::max(size, FeedTools::kRowBytes));
  }
  Cell& cell = add_cell();
  cell = tools_.row.close(tools_.rows.data() + std::exchange(row_bytes_, row_bytes_ + size));
}

Cell& NestedFeeder::add_cell() {
  if (count_ == cells_.size()) flush();
  return cells_[count_++];
}

void NestedFeeder::flush() {
  if (count_ > 0) tools_.writer.write(input_, {cells_.data(), count_}, target_, heap_);
  target_.offset += std::exchange(count_, 0);
  row_bytes_ = 0;
}

}  // namespace stoker
