#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>

namespace stoker {

using Bytes = std::span<const uint8_t>;

/// Bytes that break their format. Whoever knows the file and column makes it a `DataError`.
class Malformed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class Truncated : public Malformed {
 public:
  Truncated() : Malformed("the data ends too soon") {}
};

/// Decodes an unsigned LEB128 integer from the bytes that `next_byte()` gives.
template <class NextByte>
uint64_t read_varint(NextByte next_byte) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = next_byte();
    value |= static_cast<uint64_t>(byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  throw Malformed("a variable-length integer is too long");
}

inline int64_t from_zigzag(uint64_t value) {
  return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
}

/// Reads from the front of a buffer, and never past its end.
class ByteCursor {
 public:
  explicit ByteCursor(Bytes bytes) : bytes_(bytes) {}

  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }

  uint8_t byte() {
    if (position_ == bytes_.size()) throw Truncated();
    return bytes_[position_++];
  }

  Bytes take(uint64_t count) {
    if (count > remaining()) throw Truncated();
    position_ += count;
    return bytes_.subspan(position_ - count, count);
  }

  uint64_t varint() {
    return read_varint([this] { return byte(); });
  }

  int64_t zigzag() { return from_zigzag(varint()); }

 private:
  Bytes bytes_;
  size_t position_ = 0;
};

}  // namespace stoker
