#pragma once

#include <cstdint>
#include <exception>
#include <memory>

#include "base/byte_cursor.h"

namespace stoker {

enum class Codec : uint8_t { kNone, kSnappy, kGzip, kBrotli, kZstd, kLz4, kLz4Hadoop, kLzo };

/// Where a decompressor writes. The bytes in [history, at) are its latest output, and
/// `HostBuffer::kPadding` bytes after `end` may be overwritten.
struct Output {
  const uint8_t* history;
  uint8_t* at;
  uint8_t* end;
};

/// A back-reference reaches output that the caller no longer keeps.
struct FarReference : std::exception {};

/// Decompresses one stream after another, and can stop and go on at any byte.
class Decompressor {
 public:
  virtual ~Decompressor() = default;

  /// Starts a stream of `stored` bytes that holds `size`.
  virtual void reset(uint64_t stored, uint64_t size) = 0;

  /// Advances `input` and `output` until one of them stops it. It may leave a few bytes of input
  /// that are no use alone, to be offered again. An output of `size` bytes makes it a single pass.
  virtual void run(Bytes& input, Output& output) = 0;

  /// How much of the next input would be copied as it is. A caller may put some of that in the
  /// output itself, and then `pass_literal`.
  virtual uint64_t literal_left() const { return 0; }
  virtual void pass_literal(uint64_t /*count*/) {}

  /// Whether the stream may end here, with its checksum, if any, verified.
  virtual bool at_boundary() const = 0;
};

std::unique_ptr<Decompressor> make_decompressor(Codec codec);

struct SnappyStart {
  /// Of the first element, or of all the output if the stream is just one literal.
  uint32_t offset;
  bool is_one_literal;
};

/// For a stream that holds `size` bytes: the first needs its head, and the second all of it. Both
/// throw `Malformed`.
uint32_t pass_snappy_preamble(Bytes head, uint64_t size);
SnappyStart read_snappy_start(Bytes stream, uint64_t size);

/// Output that the caller must keep for the decompressor to refer back to.
uint64_t history_bytes(Codec codec);

/// Memory that a decompressor takes for a stream that starts with `head` and holds `size` bytes,
/// which are taken `in_pieces` or at once.
uint64_t decompressor_bytes(Codec codec, Bytes head, uint64_t size, bool in_pieces);

/// Whether a stream that starts with `head` ends in a checksum.
bool ends_in_checksum(Codec codec, Bytes head);

}  // namespace stoker
