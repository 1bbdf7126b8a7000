#pragma once

#include <deque>

#include "column/child_buffer.h"
#include "formats/cell.h"
#include "formats/levels_and_values.h"

namespace stoker {

/// Puts a row of nested lists together from its entries, one at a time. Throws `Malformed`.
class RowAssembler {
 public:
  explicit RowAssembler(MemoryLimit& memory_limit)
      : memory_limit_(memory_limit), leaves_(memory_limit), nulls_(memory_limit) {}

  bool is_open() const { return is_open_; }
  /// Drops a row that an error left unfinished.
  void abandon() { is_open_ = false; }
  void open(const StoredColumn& stored, uint8_t definition);
  /// Returns whether the entry is a number or string, even a null one, which must be added next.
  bool place(const StoredColumn& stored, uint8_t repetition, uint8_t definition);
  /// Null for a null.
  void add_number(const uint8_t* number, uint32_t size);
  /// Returns where its bytes go.
  uint8_t* add_string(uint64_t length);
  /// What `close` writes.
  uint64_t size() const { return bytes_ + (cell_.has_null_items ? nulls_.size() : 0); }
  Cell close(uint8_t* out);

 private:
  uint8_t* extend(ByteBuilder& builder, uint64_t bytes);

  MemoryLimit& memory_limit_;
  /// For each level, the lengths of its items.
  std::deque<ByteBuilder> lengths_;
  ByteBuilder leaves_;
  ByteBuilder nulls_;
  Cell cell_;
  uint64_t bytes_ = 0;
  /// The levels that have a list to add to.
  size_t depth_ = 0;
  bool is_open_ = false;
};

}  // namespace stoker
