#include "loader/feeders/kept_dictionary.h"

#include "formats/footprint.h"

namespace stoker {

KeptDictionary::KeptDictionary(uint64_t room, Allowance& allowance)
    : room_(room), memory_(allowance) {
  memory_.reserve(room);
}

void KeptDictionary::require(uint64_t bytes) const {
  if (bytes > room_) throw ChunkShortfall({.dictionary = std::max(bytes, 2 * room_)});
}

void KeptDictionary::add(const Entries& entries, uint32_t first_entry, const ColumnType& column,
                         EntryDecoder& decoder) {
  const uint64_t end = uint64_t{first_entry} + entries.piece.count;
  if (entries.strings == nullptr) {
    const uint64_t size = size_of(column.item_dtype());
    require(end * size);
    return decoder.decode(entries, column, nullptr, memory_.data() + first_entry * size);
  }
  require(4 * (end + 1));
  store(place_of_start(0), uint32_t{0});
  for (uint64_t entry = first_entry; entry < end; ++entry) {
    const uint64_t length = entries.strings->next();
    require(start(entry) + length + 4 * (entry + 2));
    entries.strings->copy(length, memory_.data() + start(entry));
    store(place_of_start(entry + 1), static_cast<uint32_t>(start(entry) + length));
  }
  size_ = static_cast<uint32_t>(end);
}

}  // namespace stoker
