#include "loader/feeders/row_assembler.h"

#include <algorithm>

#include "features/value_plan.h"

namespace stoker {

void RowAssembler::open(const StoredColumn& stored, uint8_t definition) {
  while (lengths_.size() < stored.item_levels.size()) lengths_.emplace_back(memory_limit_);
  for (ByteBuilder& lengths : lengths_) lengths.clear();
  leaves_.clear();
  nulls_.clear();
  cell_ = {};
  cell_.is_null = definition + 1 < stored.item_levels.front() ? 1 : 0;
  bytes_ = depth_ = 0;
  is_open_ = true;
}

uint8_t* RowAssembler::extend(ByteBuilder& builder, uint64_t bytes) {
  check_row_size(bytes_ += bytes);
  return builder.extend(bytes);
}

bool RowAssembler::place(const StoredColumn& stored, uint8_t repetition, uint8_t definition) {
  const std::vector<uint8_t>& item_levels = stored.item_levels;
  if (repetition > 0 &&
      (!is_open_ || repetition > depth_ || definition < item_levels[repetition - 1])) {
    throw Malformed(explain(FaultKind::kStrayEntry, {}));
  }
  depth_ = std::max<size_t>(repetition, 1) - 1;
  while (definition >= item_levels[depth_]) {
    if (depth_ == 0) {
      ++cell_.count;
    } else {
      uint8_t* const length = lengths_[depth_ - 1].bytes().last(4).data();
      store(length, load<uint32_t>(length) + 1);
    }
    if (++depth_ == item_levels.size()) return true;
    store(extend(lengths_[depth_ - 1], 4), uint32_t{0});
  }
  return false;
}

void RowAssembler::add_number(const uint8_t* number, uint32_t size) {
  store_sized(extend(leaves_, size), size, number != nullptr ? load_sized(number, size) : 0);
  *nulls_.extend(1) = number == nullptr ? 1 : 0;
  cell_.has_null_items |= number == nullptr;
}

uint8_t* RowAssembler::add_string(uint64_t length) {
  store(extend(lengths_[depth_ - 1], 4), static_cast<uint32_t>(length));
  return extend(leaves_, length);
}

Cell RowAssembler::close(uint8_t* out) {
  is_open_ = false;
  if (!cell_.has_null_items) nulls_.clear();
  cell_.data = out;
  for (const ByteBuilder& lengths : lengths_) out = std::ranges::copy(lengths.bytes(), out).out;
  std::ranges::copy(nulls_.bytes(), std::ranges::copy(leaves_.bytes(), out).out);
  return cell_;
}

}  // namespace stoker
