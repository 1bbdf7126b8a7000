#pragma once

#include "loader/feeders/slice_decoder.h"

namespace stoker {

/// A dictionary on the host: numbers in their column's type, or strings.
class KeptDictionary {
 public:
  /// The capacity is `ReadCapacity::dictionary`.
  KeptDictionary(uint64_t capacity, MemoryLimit& memory_limit);

  /// Throws `ReadCapacityRequest`.
  void add(const LevelsAndValues& data, uint32_t first_entry, const ColumnType& column,
           SliceDecoder& decoder);

  const uint8_t* numbers() const { return memory_.data(); }
  /// These three are for strings, which may be read 64 bytes past their ends.
  uint32_t size() const { return size_; }
  Bytes letters() const { return {memory_.data(), start(size_)}; }
  Bytes string(uint32_t entry) const {
    return {memory_.data() + start(entry), memory_.data() + start(entry + 1)};
  }

 private:
  // Strings fill the memory from the front, and their starts from the back.
  uint8_t* place_of_start(uint64_t entry) const {
    return memory_.data() + capacity_ - 4 * (entry + 1);
  }
  uint32_t start(uint64_t entry) const { return load<uint32_t>(place_of_start(entry)); }
  void require(uint64_t bytes) const;

  uint64_t capacity_;
  HostBuffer memory_;
  uint32_t size_ = 0;
};

/// The strings that some indices into a dictionary name.
class DictionaryStrings final : public StringReader {
 public:
  DictionaryStrings(const KeptDictionary& dictionary, const uint32_t* indices)
      : dictionary_(dictionary), index_(indices) {}

  uint64_t next() override { return (string_ = dictionary_.string(*index_++)).size(); }
  Bytes take() override { return string_; }
  /// Quicker than a `StringReader`'s, but it may write 32 bytes however short the string.
  void copy(uint64_t length, uint8_t* out) const {
    length <= 32 ? std::memcpy(out, string_.data(), 32) : std::memcpy(out, string_.data(), length);
  }

 private:
  const KeptDictionary& dictionary_;
  const uint32_t* index_;
  Bytes string_;
};

}  // namespace stoker
