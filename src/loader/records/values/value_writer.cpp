#include "loader/records/values/value_writer.h"

#include <algorithm>

#include "device/cpu/portable_isa.h"

namespace stoker {

void ValueWriter::begin(uint32_t slot, const IdMap& ids, const Element& element, uint8_t* out) {
  begin(element, out);
  slot_ = slot;
  if (!ids) return;
  const ColumnType& type = slots_[slot].type;
  ids_ = &ids;
  hashes_strings_ = type.is_string;
  only_copies_ = false;
  if (!type.is_string) size_ = size_of(type.item_dtype());
}

void ValueWriter::begin(const Element& element, uint8_t* out) {
  ids_ = nullptr;
  element_ = &element;
  hashes_strings_ = false;
  only_copies_ = element.only_copies();
  size_ = size_of(element.source);
  out_ = out;
  gathered_ = 0;
  has_nulls_ = false;
}

void ValueWriter::flush() {
  if (gathered_ == 0) return;
  const Element& element = *element_;
  cpu::Tile tile{values_, std::exchange(has_nulls_, false) ? nulls_ : nullptr,
                 std::exchange(gathered_, 0)};
  if (ids_ != nullptr && !hashes_strings_) {
    ids_->map(slots_[slot_].type.item_dtype(), values_, tile.rows, mapped_);
    tile.values = mapped_;
  }
  const size_t from = size_of(element.source);
  const size_t to = size_of(element.result);
  if (!kernels_.convert(element, tile, scratch_, results_)) {
    for (size_t i = 0; i < tile.rows; ++i) {
      FaultKind fault = FaultKind::kNone;
      const bool is_null = tile.nulls != nullptr && tile.nulls[i] != 0;
      store_sized(
          results_ + i * to, to,
          evaluate(element, load_sized(tile.values + i * from, from), is_null, false, fault));
      if (fault != FaultKind::kNone) throw BadCell(slot_, explain(fault, element));
    }
  }
  out_ = std::copy_n(results_, tile.rows * to, out_);
}

uint8_t* ValueWriter::admit_nulls() {
  if (!std::exchange(has_nulls_, true)) std::memset(nulls_, 0, sizeof nulls_);
  return nulls_ + gathered_;
}

void ValueWriter::add(const Leaves& leaves, uint64_t first, uint64_t count) {
  if (count == 0) return;
  if (hashes_strings_) return add_strings(leaves, first, count);
  if (only_copies_ && leaves.nulls == nullptr) {
    flush();
    out_ = std::copy_n(leaves.data + first * size_, count * size_, out_);
    return;
  }
  while (count > 0) {
    const uint64_t part = std::min<uint64_t>(count, kRoom - gathered_);
    std::memcpy(values_ + size_t{gathered_} * size_, leaves.data + first * size_, part * size_);
    if (leaves.nulls != nullptr) std::memcpy(admit_nulls(), leaves.nulls + first, part);
    first += part;
    count -= part;
    gathered_ += part;
    if (gathered_ == kRoom) flush();
  }
}

void ValueWriter::add_strings(const Leaves& leaves, uint64_t first, uint64_t count) {
  const uint8_t* string = leaves.data;
  for (uint64_t i = 0; i < first + count; ++i) {
    const auto length = load<uint32_t>(leaves.lengths + 4 * i);
    if (i >= first) {
      store_sized(values_ + size_t{gathered_} * size_, size_, ids_->of_string({string, length}));
      if (++gathered_ == kRoom) flush();
    }
    string += length;
  }
}

void ValueWriter::add_nulls(uint64_t count) {
  for (; count > 0; --count) {
    store_sized(values_ + size_t{gathered_} * size_, size_, 0);
    *admit_nulls() = 1;
    if (++gathered_ == kRoom) flush();
  }
}

void ValueWriter::add_column(const RowTile& tile, View view) {
  const auto gather = [&](auto value_of) {
    cpu::with_size(size_, [&]<class T>(T) {
      const RowTile rows = tile;
      const uint32_t slot = slot_;
      uint8_t any_null = 0;
      for (uint32_t i = 0; i < rows.rows; ++i) {
        const Cell cell = rows.at(slot, i);
        store(values_ + i * sizeof(T), static_cast<T>(value_of(cell)));
        any_null |= nulls_[i] = cell.is_null;
      }
      has_nulls_ = any_null != 0;
    });
  };
  if (view == View::kLength) {
    gather([](const Cell& cell) { return cell.count; });
  } else if (hashes_strings_) {
    gather([&](const Cell& cell) { return ids_->of_string(cell.as_string()); });
  } else {
    gather([](const Cell& cell) { return cell.bits; });
  }
  gathered_ = tile.rows;
}

}  // namespace stoker
