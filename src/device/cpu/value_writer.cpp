#include "device/cpu/value_writer.h"

#include <algorithm>

namespace stoker::cpu {

void ValueWriter::begin(const Element& element, uint8_t* out) {
  element_ = &element;
  size_ = size_of(element.source);
  out_ = out;
  is_faultless_ = true;
}

void ValueWriter::flush() {
  if (collected_ == 0) return;
  const Tile tile{values_, std::exchange(has_nulls_, false) ? nulls_ : nullptr,
                  std::exchange(collected_, 0)};
  const size_t size = size_of(element_->result);
  if (!kernels_.convert(*element_, tile, scratch_, results_)) {
    FaultKind fault = FaultKind::kNone;
    for (size_t i = 0; i < tile.rows; ++i) {
      const bool is_null = tile.nulls != nullptr && tile.nulls[i] != 0;
      store_sized(
          results_ + i * size, size,
          evaluate(*element_, load_sized(values_ + i * size_, size_), is_null, false, fault));
    }
    is_faultless_ &= fault == FaultKind::kNone;
  }
  out_ = std::copy_n(results_, tile.rows * size, out_);
}

void ValueWriter::add(const uint8_t* items, uint64_t count) {
  if (element_->only_copies()) {
    flush();
    out_ = std::copy_n(items, count * size_, out_);
    return;
  }
  while (count > 0) {
    const auto part = static_cast<uint32_t>(std::min<uint64_t>(count, kTileRows - collected_));
    std::memcpy(values_ + size_t{collected_} * size_, items, size_t{part} * size_);
    items += size_t{part} * size_;
    count -= part;
    collected_ += part;
    if (collected_ == kTileRows) flush();
  }
}

void ValueWriter::add_nulls(uint64_t count) {
  for (; count > 0; --count) {
    if (!std::exchange(has_nulls_, true)) std::memset(nulls_, 0, sizeof nulls_);
    store_sized(values_ + size_t{collected_} * size_, size_, 0);
    nulls_[collected_] = 1;
    if (++collected_ == kTileRows) flush();
  }
}

}  // namespace stoker::cpu
