#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "base/cancellation.h"
#include "base/portable.h"
#include "io/codec.h"
#include "io/file.h"

namespace stoker {

enum class Packing : uint8_t { kPlain, kCompressed };

struct CutOff : Malformed {
  CutOff() : Malformed("the file is cut off, or still being written") {}
};

/// Whether a file that starts with these two bytes may be gzip or zlib.
bool looks_compressed(uint8_t first, uint8_t second);

/// Reads a plain, gzip or zlib file from front to back. Throws `Malformed`.
class ByteStream {
 public:
  /// The most memory that one takes, with its decompressor.
  static constexpr uint64_t kMemoryBytes = 192 * kKiB;

  explicit ByteStream(const CancelFlag& cancelled) : cancelled_(cancelled) {}

  /// The file must outlive its use.
  void open(const File& file, Packing packing);
  /// In the decompressed file.
  uint64_t position() const { return position_; }

  /// What follows the position and is in memory already. Jumps within it leave it in place.
  Bytes buffered() const { return buffered_; }

  /// A compressed file can only go forward. Throws `CutOff` if it ends first.
  void jump(uint64_t offset);
  /// Copies `count` bytes, or as many as there are, and returns their number.
  uint64_t read_some(uint64_t count, uint8_t* out) { return consume(count, out); }
  void read(uint64_t count, uint8_t* out) {
    if (consume(count, out) < count) throw CutOff();
  }
  /// Throws `CutOff` if a plain file is too short to reach `offset`.
  void require(uint64_t offset) const {
    if (!inflater_ && offset > file_size_) throw CutOff();
  }

  /// The bytes that have been read from files since the last call.
  uint64_t take_bytes_read() { return std::exchange(bytes_read_, 0); }

 private:
  static constexpr uint64_t kBufferBytes = 64 * kKiB;
  static constexpr uint64_t kSmallestRead = 4 * kKiB;

  uint64_t consume(uint64_t count, uint8_t* out);
  bool refill();
  uint64_t inflate();

  const CancelFlag& cancelled_;
  const File* file_ = nullptr;
  uint64_t file_size_ = 0;
  std::unique_ptr<Decompressor> inflater_;
  std::vector<uint8_t> stored_;
  Bytes stored_left_;
  uint64_t stored_offset_ = 0;

  std::vector<uint8_t> buffer_;
  Bytes buffered_;  // What follows `position_`.
  uint64_t position_ = 0;
  uint64_t read_size_ = kSmallestRead;
  uint64_t bytes_read_ = 0;
};

}  // namespace stoker
