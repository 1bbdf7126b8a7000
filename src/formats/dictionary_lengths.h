#pragma once

#include "formats/levels_and_values.h"

namespace stoker {

/// The lengths of a dictionary's strings, for a sink that measures rows and keeps no bytes.
class DictionaryLengths {
 public:
  /// Takes what `LevelsSink::add_dictionary` is given.
  void add(const LevelsAndValues& data, uint32_t first_entry) {
    lengths_.resize(first_entry);
    for (uint32_t i = 0; i < data.slice.count; ++i) lengths_.push_back(data.strings->next());
  }

  /// 0 for an entry that it lacks.
  uint64_t of(uint64_t entry) const { return entry < lengths_.size() ? lengths_[entry] : 0; }

 private:
  LargeVector<uint32_t> lengths_;
};

}  // namespace stoker
