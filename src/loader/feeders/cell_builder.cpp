#include "loader/feeders/cell_builder.h"

#include <algorithm>
#include <bit>

namespace stoker {
namespace {

/// A piece's strings, whether it has them itself or refers to a dictionary.
class PieceStrings final : StringReader {
 public:
  PieceStrings(const Entries& entries, const KeptDictionary& dictionary, EntryDecoder& decoder)
      : dictionary_(dictionary), own_(entries.strings) {
    if (own_ == nullptr && entries.piece.count > 0) index_ = decoder.indices(entries.piece);
  }

  StringReader& reader() { return own_ != nullptr ? *own_ : *this; }

 private:
  uint64_t next() override { return (string_ = dictionary_.string(*index_++)).size(); }
  Bytes take() override { return string_; }

  const KeptDictionary& dictionary_;
  StringReader* own_;
  const uint32_t* index_ = nullptr;
  Bytes string_;
};

/// Calls `take` with the index of each entry but the first that begins a row. Levels are 0 or 1.
template <class Take>
void for_each_later_row(const uint8_t* repetitions, uint32_t entries, Take take) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  uint32_t i = 1;
  for (; i + 8 <= entries; i += 8) {
    for (uint64_t zeros = load<uint64_t>(repetitions + i) ^ kOnes; zeros != 0; zeros &= zeros - 1) {
      take(i + std::countr_zero(zeros) / 8);
    }
  }
  for (; i < entries; ++i) {
    if (repetitions[i] == 0) take(i);
  }
}

}  // namespace

void CellBuilder::add_rows(const Entries& entries) {
  if (entries.repetitions == nullptr) {
    if (entries.dictionary != nullptr && entries.piece.count > 0)
      return add_streamed_strings(entries);
    return column_.is_string ? add_strings(entries) : add_numbers(entries);
  }
  const bool is_simple = !column_.is_string && column_.lists.size() == 1 &&
                         entries.repetitions[0] == 0 && entries.ends_row;
  if (!is_simple || !add_simple_lists(entries)) add_lists(entries);
}

void CellBuilder::add_numbers(const Entries& entries) {
  const Piece& piece = entries.piece;
  const uint8_t* number = decoder_.numbers(entries, column_, dictionary_.numbers());
  const uint8_t* const levels = decoder_.levels(piece);
  const uint32_t size = size_of(column_.item_dtype());
  const uint8_t defined_level = piece.defined_level;
  const std::span cells(std::exchange(next_, next_ + piece.rows), piece.rows);
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool is_defined = levels[i] == defined_level;
    cells[i] = Cell::number(is_defined ? load_sized(number, size) : 0);
    cells[i].is_null = is_defined ? 0 : 1;
    number += is_defined ? size : 0;
  }
}

Cell CellBuilder::copy_next(StringReader& strings) {
  const uint64_t length = strings.next();
  check_row_size(length);
  uint8_t* out = nullptr;
  if (length > kBlockBytes / 16) {
    out = heap_.allocate(round_up(length, 8));
  } else {
    if (length > block_.size()) block_ = {heap_.allocate(kBlockBytes), kBlockBytes};
    out = std::exchange(block_, block_.subspan(length)).data();
  }
  strings.copy(length, out);
  return Cell::string({out, length});
}

void CellBuilder::add_strings(const Entries& entries) {
  PieceStrings strings(entries, dictionary_, decoder_);
  const uint8_t* const levels = decoder_.levels(entries.piece);
  for (uint32_t i = 0; i < entries.piece.rows; ++i) {
    *next_++ = levels[i] == entries.piece.defined_level ? copy_next(strings.reader()) : Cell{};
  }
}

// The dictionary is read forwards, so the rows are filled in its order.
void CellBuilder::add_streamed_strings(const Entries& entries) {
  const Piece& piece = entries.piece;
  const uint32_t* const indices = decoder_.indices(piece);
  const uint8_t* const levels = decoder_.levels(piece);
  const std::span requests(reinterpret_cast<uint64_t*>(decoder_.spare()), piece.count);
  for (uint32_t row = 0, i = 0; row < piece.rows; ++row) {
    next_[row] = {};
    if (levels[row] != piece.defined_level) continue;
    requests[i] = uint64_t{indices[i]} << 32 | row;
    ++i;
  }
  std::ranges::sort(requests);
  Cell cell;
  for (size_t i = 0; i < requests.size(); ++i) {
    const auto entry = static_cast<uint32_t>(requests[i] >> 32);
    if (i == 0 || entry != requests[i - 1] >> 32) cell = copy_next(entries.dictionary->seek(entry));
    next_[static_cast<uint32_t>(requests[i])] = cell;
  }
  next_ += piece.rows;
}

bool CellBuilder::add_simple_lists(const Entries& entries) {
  const Piece& piece = entries.piece;
  const uint8_t* const repetitions = entries.repetitions;
  const uint8_t item_level = entries.stored->item_levels.front();
  const uint8_t* const levels = piece.count < piece.rows ? decoder_.levels(piece) : nullptr;
  if (levels != nullptr) {
    uint32_t items = levels[0] >= item_level ? 1 : 0;
    uint32_t strays = 0;
    for (uint32_t i = 1; i < piece.rows; ++i) {
      items += levels[i] >= item_level ? 1 : 0;
      strays += std::min(levels[i - 1], levels[i]) < item_level ? repetitions[i] : 0;
    }
    if (items != piece.count || strays > 0) return false;
  }
  finish();
  const uint64_t size = size_of(column_.item_dtype());
  uint8_t* numbers = heap_.allocate(round_up(piece.count * size, 8));
  decoder_.decode(entries, column_, dictionary_.numbers(), numbers);

  Cell* cell = next_;
  uint32_t begin = 0;
  const auto end_row = [&](uint32_t end) {
    const uint8_t level = levels != nullptr ? levels[begin] : item_level;
    const uint32_t length = level >= item_level ? end - begin : 0;
    *cell = Cell::list(numbers, length);
    cell++->is_null = level + 1 < item_level ? 1 : 0;
    numbers += length * size;
    begin = end;
  };
  for_each_later_row(repetitions, piece.rows, end_row);
  end_row(piece.rows);
  next_ = cell;
  return true;
}

void CellBuilder::add_lists(const Entries& entries) {
  const Piece& piece = entries.piece;
  const uint32_t size = size_of(column_.item_dtype());
  std::optional<PieceStrings> strings;
  if (column_.is_string) strings.emplace(entries, dictionary_, decoder_);
  const uint8_t* number =
      strings ? nullptr : decoder_.numbers(entries, column_, dictionary_.numbers());
  const uint8_t* const levels = decoder_.levels(piece);
  for (uint32_t i = 0; i < piece.rows; ++i) {
    if (entries.repetitions[i] == 0) {
      finish();
      row_.open(*entries.stored, levels[i]);
    }
    if (!row_.place(*entries.stored, entries.repetitions[i], levels[i])) continue;
    const bool is_defined = levels[i] == piece.defined_level;
    if (strings) {
      const uint64_t length = is_defined ? strings->reader().next() : 0;
      strings->reader().copy(length, row_.add_string(length));
    } else {
      row_.add_number(is_defined ? std::exchange(number, number + size) : nullptr, size);
    }
  }
}

}  // namespace stoker
