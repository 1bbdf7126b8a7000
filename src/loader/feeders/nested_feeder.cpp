#include "loader/feeders/nested_feeder.h"

namespace stoker {

void NestedFeeder::add_dictionary(const LevelsAndValues& data, uint32_t first_entry) {
  if (input_.view == View::kLength) return data.pass_over_strings();
  dictionary_.add(data, first_entry, input_.type, tools_.decoder);
}

void NestedFeeder::add_rows(const LevelsAndValues& data) {
  if (data.repetitions != nullptr)
    return input_.view == View::kLength ? count_items(data) : assemble(data);
  // The file lacks the column.
  for (uint32_t i = 0; i < data.slice.rows; ++i) add_cell() = {};
}

void NestedFeeder::count_items(const LevelsAndValues& data) {
  data.pass_over_strings();
  const uint8_t* const levels = tools_.decoder.levels(data.slice);
  const uint8_t item_level = data.stored->item_levels.front();
  for (uint32_t i = 0; i < data.slice.rows; ++i) {
    const uint8_t repetition = data.repetitions[i];
    if (repetition == 0) {
      add_cell() = levels[i] + 1 < item_level ? Cell{} : Cell::list(nullptr, 0);
    } else if (count_ == 0 || cells_[count_ - 1].count == 0 || levels[i] < item_level) {
      throw Malformed(explain(FaultKind::kStrayEntry, {}));
    }
    cells_[count_ - 1].count += repetition <= 1 && levels[i] >= item_level ? 1 : 0;
  }
}

void NestedFeeder::assemble(const LevelsAndValues& data) {
  const PageSlice& slice = data.slice;
  const ColumnType& column = input_.type;
  SliceDecoder& decoder = tools_.decoder;
  RowAssembler& row = tools_.row;
  const bool has_indices = column.is_string && data.strings == nullptr && slice.count > 0;
  DictionaryStrings named(dictionary_, has_indices ? decoder.indices(slice) : nullptr);
  StringReader& strings = data.strings != nullptr ? *data.strings : named;
  const uint32_t size = size_of(column.item_dtype());
  const uint8_t* number =
      column.is_string ? nullptr : decoder.numbers(data, column, dictionary_.numbers());
  const uint8_t* const levels = decoder.levels(slice);
  for (uint32_t i = 0; i < slice.rows; ++i) {
    if (data.repetitions[i] == 0) {
      close_row();
      row.open(*data.stored, levels[i]);
    }
    if (!row.place(*data.stored, data.repetitions[i], levels[i])) continue;
    const bool is_defined = levels[i] == slice.defined_level;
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
  if (count_ > 0) tools_.writer.write(input_, {cells_.data(), count_}, target_, child_buffer_);
  target_.offset += std::exchange(count_, 0);
  row_bytes_ = 0;
}

}  // namespace stoker
