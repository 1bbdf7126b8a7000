#pragma once

#include <optional>
#include <vector>

#include "base/byte_cursor.h"
#include "io/file.h"

namespace stoker::tfrecord {

/// Reads an index as DALI's `tfrecord2idx` writes it: each record's offset and size, as text.
class DaliIndex {
 public:
  /// The index beside a record file, if any: `a.tfrecord.idx`, or else `a.idx`.
  static std::optional<FoundFile> find(const File& records);

  explicit DaliIndex(const FoundFile& found);

  /// The next record's size; nothing at the end. Throws `Malformed` unless it follows the last.
  std::optional<uint64_t> next();

 private:
  std::optional<uint64_t> read_number();
  std::optional<uint8_t> read_byte();

  File file_;
  std::vector<uint8_t> buffer_;
  Bytes buffered_;
  uint64_t bytes_read_ = 0;
  uint64_t next_offset_ = 0;
};

}  // namespace stoker::tfrecord
