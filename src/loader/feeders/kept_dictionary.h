#pragma once

#include "loader/feeders/entry_decoder.h"

namespace stoker {

/// A dictionary on the host: numbers in their column's type, or strings.
class KeptDictionary {
 public:
  /// The room is a footprint's `dictionary`.
  KeptDictionary(uint64_t room, Allowance& allowance);

  /// Throws `ChunkShortfall`.
  void add(const Entries& entries, uint32_t first_entry, const ColumnType& column,
           EntryDecoder& decoder);

  const uint8_t* numbers() const { return memory_.data(); }
  Bytes string(uint32_t entry) const {
    return {memory_.data() + start(entry), memory_.data() + start(entry + 1)};
  }

 private:
  // Strings fill the room from the front, and their starts from the back.
  uint8_t* place_of_start(uint64_t entry) const { return memory_.data() + room_ - 4 * (entry + 1); }
  uint32_t start(uint64_t entry) const { return load<uint32_t>(place_of_start(entry)); }
  void require(uint64_t bytes) const;

  uint64_t room_;
  HostBuffer memory_;
};

}  // namespace stoker
