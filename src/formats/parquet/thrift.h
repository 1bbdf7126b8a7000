#pragma once

#include <cstdint>
#include <string>

#include "base/byte_cursor.h"

namespace stoker::parquet {

/// Reads Thrift's compact protocol. Each accessor takes the current value, and checks its type.
class ThriftReader {
 public:
  explicit ThriftReader(Bytes bytes) : cursor_(bytes) {}
  /// For the bytes of a list, in place of a struct's.
  static ThriftReader of_list(Bytes bytes) {
    ThriftReader reader(bytes);
    reader.type_ = kList;
    return reader;
  }

  size_t position() const { return cursor_.position(); }

  bool boolean();
  int64_t integer();
  /// An integer that must be in [0, most].
  uint64_t count(uint64_t most = INT64_MAX);
  std::string string();

  /// Calls `on_field(id)` for each field of a struct. Fields that it leaves unread are skipped.
  template <class OnField>
  void fields(OnField&& on_field) {
    enter(kStruct);
    for (int64_t id = 0; next_field(id);) {
      on_field(id);
      if (type_ != kTaken) skip();
    }
    leave();
  }

  /// Calls `on_item()` for each item of a list.
  template <class OnItem>
  void items(OnItem&& on_item) {
    enter(kList);
    uint8_t item_type = 0;
    for (uint64_t left = list_header(item_type); left > 0; --left) {
      type_ = item_type;
      on_item();
      if (type_ != kTaken) skip();
    }
    leave();
  }

 private:
  enum : uint8_t {
    kTaken,
    kTrue,
    kFalse,
    kByte,
    kI16,
    kI32,
    kI64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid,
  };

  void enter(uint8_t type);
  void leave();
  bool next_field(int64_t& id);
  uint64_t list_header(uint8_t& item_type);
  void skip();
  void skip_map();
  static uint8_t element_type(uint8_t nibble);

  ByteCursor cursor_;
  uint8_t type_ = kStruct;
  int depth_ = 0;
};

}  // namespace stoker::parquet
