#pragma once

#include <array>

#include "formats/tfrecord/framing.h"

namespace stoker::tfrecord {

/// Reads a file's records from front to back. It throws `Malformed` for the record at `offset()`.
class RecordStream {
 public:
  explicit RecordStream(const CancelFlag& cancelled) : bytes_(cancelled) {}

  /// The file must outlive its use.
  void open(const File& file, Packing packing);
  /// Makes the record at `offset` the next. A compressed file can only go forward.
  void jump(uint64_t offset) { record_begin_ = record_end_ = offset; }

  /// Moves to the next record, and returns its size with the framing; nothing at the file's end.
  std::optional<uint64_t> next();
  /// Copies the current record, framing and all. May be called once for each.
  void read(uint8_t* record);
  /// Follows `read`: the bytes after the record that are in memory already, until the next `next`.
  Bytes buffered() const { return bytes_.buffered(); }

  /// Of the current record, in the decompressed file.
  uint64_t offset() const { return record_begin_; }
  uint64_t take_bytes_read() { return bytes_.take_bytes_read(); }

 private:
  ByteStream bytes_;
  std::array<uint8_t, kHeaderBytes> header_{};
  uint64_t record_begin_ = 0;
  uint64_t record_end_ = 0;
};

}  // namespace stoker::tfrecord
