#include "loader/feeders/kept_dictionary.h"

#include "formats/read_capacity.h"

namespace stoker {

KeptDictionary::KeptDictionary(uint64_t capacity, MemoryLimit& memory_limit)
    : capacity_(capacity), memory_(memory_limit) {
  memory_.reserve(capacity);
}

void KeptDictionary::require(uint64_t bytes) const {
  if (bytes > capacity_) throw ReadCapacityRequest({.dictionary = std::max(bytes, 2 * capacity_)});
}

void KeptDictionary::add(const LevelsAndValues& data, uint32_t first_entry,
                         const ColumnType& column, SliceDecoder& decoder) {
  const uint64_t end = uint64_t{first_entry} + data.slice.count;
  if (data.strings == nullptr) {
    const uint64_t size = size_of(column.item_dtype());
    require(end * size);
    return decoder.decode(data, column, nullptr, memory_.data() + first_entry * size);
  }
  require(4 * (end + 1));
  store(place_of_start(0), uint32_t{0});
  for (uint64_t entry = first_entry; entry < end; ++entry) {
    const uint64_t length = data.strings->next();
    require(start(entry) + length + 4 * (entry + 2));
    data.strings->copy(length, memory_.data() + start(entry));
    store(place_of_start(entry + 1), static_cast<uint32_t>(start(entry) + length));
  }
  size_ = static_cast<uint32_t>(end);
}

}  // namespace stoker
