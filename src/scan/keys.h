#pragma once

#include "base/packed_numbers.h"
#include "dataset/selections/selection.h"
#include "formats/column_type.h"
#include "stoker/sampling.h"

namespace stoker {

/// A value, in a form that does not depend on how it is stored. A whole number is itself, a time is
/// in nanoseconds, and a string is a hash of 63 bits.
using Key = __int128;

/// Stored splits depend on it.
uint64_t hash_key(Key key, uint64_t seed);

/// Numbers keys from 0, in the order in which they are added.
class KeyNumbers {
 public:
  size_t size() const { return keys_.size(); }
  /// `size()` for a key that was not added.
  size_t find(Key key) const;
  size_t add(Key key);

 private:
  size_t slot_of(Key key) const;

  std::vector<Key> keys_;
  /// A hash table of the numbers plus one.
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(1024);
};

/// The number of the column, which must have one value a row. `argument` is what named it.
size_t find_single_column(const Dataset& dataset, const std::string& name, const char* argument);

/// A column whose values put a dataset's distinct rows into groups.
class KeyColumn {
 public:
  /// `argument` is what named it.
  KeyColumn(const Dataset& dataset, const std::string& name, const char* argument);

  const ColumnType& type() const { return type_; }
  /// Throws `std::invalid_argument` if the column cannot hold such a value.
  Key key_of(const std::optional<Literal>& value) const;

  using Take = std::function<void(std::span<const Key> keys, uint64_t first_rank)>;
  void read(const ScanOptions& options, const Take& take) const;

  struct Classes {
    /// For each row.
    PackedNumbers numbers;
    size_t count;
  };
  /// Makes a class of each value, and stops with an error if there are more than `most`.
  Classes classify(uint64_t most, const ScanOptions& options) const;

 private:
  const Dataset& dataset_;
  const ColumnType& type_;
  const char* argument_;
};

/// For a message.
std::string describe(const std::optional<Literal>& value);

/// For each place of a fixed selection, the rank of its row among the distinct ones.
std::vector<uint64_t> ranks_of_places(const Selection& selection);

}  // namespace stoker
