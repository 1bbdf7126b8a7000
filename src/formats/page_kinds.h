#pragma once

#include <algorithm>
#include <cstdint>

namespace stoker {

/// The sorts of page that a sample of a column holds, as far as they decide who reads them.
struct PageKinds {
  void add(const PageKinds& other) {
    whole_indices |= other.whole_indices;
    other_indices |= other.other_indices;
    whole_values |= other.whole_values;
    values_in_blocks |= other.values_in_blocks;
    other_values |= other.other_values;
    whole_dictionary |= other.whole_dictionary;
    dictionary_in_blocks |= other.dictionary_in_blocks;
    dictionary_entries = std::max(dictionary_entries, other.dictionary_entries);
  }
  bool has_indices() const { return whole_indices || other_indices; }
  /// A column that has no pages at all counts as values.
  bool has_values() const { return whole_values || other_values || !has_indices(); }

  /// Indices into a dictionary, and values themselves. A GPU can take most pages whole, and
  /// large ones of plain numbers in Snappy's blocks too.
  bool whole_indices = false;
  bool other_indices = false;
  bool whole_values = false;
  bool values_in_blocks = false;
  bool other_values = false;
  /// It is small enough for any GPU that takes pages.
  bool whole_dictionary = false;
  bool dictionary_in_blocks = false;
  uint64_t dictionary_entries = 0;
};

}  // namespace stoker
