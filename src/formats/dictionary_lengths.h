#pragma once

#include "formats/entries.h"

namespace stoker {

/// The lengths of a dictionary's strings, for a sink that measures rows and keeps no bytes.
class DictionaryLengths {
 public:
  /// Takes what `EntrySink::add_dictionary` is given.
  void add(const Entries& entries, uint32_t first_entry) {
    lengths_.resize(first_entry);
    for (uint32_t i = 0; i < entries.piece.count; ++i) lengths_.push_back(entries.strings->next());
  }

  /// 0 for an entry that it lacks.
  uint64_t of(uint64_t entry) const { return entry < lengths_.size() ? lengths_[entry] : 0; }

 private:
  LargeVector<uint32_t> lengths_;
};

}  // namespace stoker
