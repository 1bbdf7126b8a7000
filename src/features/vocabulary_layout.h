#pragma once

#include <map>

#include "features/program.h"

namespace stoker {

/// Which vocabularies are on the device, and where. The smallest go first, as far as there is room.
/// The host makes the ids of any others.
class VocabularyLayout {
 public:
  struct Copy {
    uint64_t offset;
    Bytes bytes;
  };

  VocabularyLayout(const Program& program, uint64_t capacity);

  uint64_t bytes() const { return bytes_; }
  const std::vector<Copy>& copies() const { return copies_; }
  bool makes_ids(const Input& input) const;
  /// For each of a window's columns, with the vocabularies at `device`.
  std::vector<IdTable> tables(const Program& program, const uint8_t* device) const;

 private:
  /// Each one's first copy. It has one for each of its arrays.
  std::map<const Vocabulary*, size_t> firsts_;
  std::vector<Copy> copies_;
  uint64_t bytes_ = 0;
};

}  // namespace stoker
