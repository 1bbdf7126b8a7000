#pragma once

#include <algorithm>

#include <memory>

#include "base/cancellation.h"
#include "base/host_memory.h"
#include "base/portable.h"
#include "formats/parquet/page_header.h"
#include "formats/whole_page.h"
#include "io/lookahead.h"

namespace stoker::parquet {

/// For a page whose whole body is at hand.
void verify_crc(const PageHeader& page, Bytes body);

/// One thread's means of reading and decompressing.
class PageFetcher {
 public:
  static constexpr uint64_t kInputBytes = 144 * kKiB - HostBuffer::kPadding;

  PageFetcher(MemoryLimit& memory_limit, Meters& meters, StageClock& clock,
              const CancelFlag& cancelled);

  /// That of the cursor whose reads follow.
  void follow(Lookahead& lookahead) { lookahead_ = &lookahead; }
  PageHeader read_header(const File& file, const Chunk& chunk, uint64_t offset, HeaderGuess& guess);
  void read(const File& file, uint64_t offset, std::span<uint8_t> out);
  /// The bytes are valid until the next call. Over `kInputBytes` take more memory.
  Bytes read_input(const File& file, uint64_t offset, uint64_t count);
  void verify_crc(const File& file, const PageHeader& page);
  /// For a stream that `fits_whole`. `out` is padded as a `HostBuffer` is.
  void decompress(const File& file, const Stream& stream, uint8_t* out);

  /// A decompressor that is lent for a single pass over `stream`.
  Decompressor& borrow_decompressor(const Stream& stream, Bytes head);
  StageClock& clock() { return clock_; }
  void stop_if_cancelled() const { stop_if(cancelled_); }

 private:
  Meters& meters_;
  StageClock& clock_;
  const CancelFlag& cancelled_;
  Lookahead* lookahead_ = nullptr;
  HostBuffer input_;
  Charge decompressor_charge_;
  std::unique_ptr<Decompressor> decompressor_;
  Codec codec_ = Codec::kNone;
};

class BlockRelay;

/// What the readers of one column share. The fetcher is that of the thread at work on it.
struct ReadContext {
  MemoryLimit* memory_limit = nullptr;
  PageFetcher* fetcher = nullptr;
  const File* file = nullptr;
  bool needs_repetitions = true;
  /// Null unless the plain values of large Snappy pages may be left to it.
  BlockRelay* blocks = nullptr;
};

/// The decompressed bytes of a page, or of a section of one, read from front to back. A small page
/// is held whole. A large one passes through a buffer of the same size, so memory does not depend
/// on how the file was written.
class PageBytes {
 public:
  static constexpr uint64_t kBufferBytes = 128 * kKiB - HostBuffer::kPadding;

  static bool fits_whole(const Stream& stream) {
    // To stop inside a page, libzstd would keep all of it anyway, and more besides.
    if (stream.codec == Codec::kZstd)
      return std::max(stream.size, stream.stored) <= WholePage::kMostBytes;
    return stream.size <= kBufferBytes && stream.stored <= PageFetcher::kInputBytes;
  }

  explicit PageBytes(const ReadContext& context);

  void open(const Stream& stream);
  /// Opens only the section that `stream` begins with, after its length. No more is read than
  /// that takes, unless the codec cannot stop early.
  void open_front(const Stream& stream);
  /// Reads the next `length` bytes of `page`, which moves past them and must stay open.
  void open_section(PageBytes& page, uint64_t length);
  /// Reads the rest of `page`, which stays where it is and must stay open.
  void open_rest(PageBytes& page);
  /// If the stream ends in a checksum, makes sure that it was verified before any byte is used.
  void verify_ahead();

  const Stream& stream() const { return stream_; }
  uint64_t position() const { return position_; }
  bool is_by_blocks() const {
    return trusts_blocks_ && stream_.codec == Codec::kSnappy && !fits_whole(stream_);
  }
  uint64_t remaining() const { return limit_ - position_; }
  /// How many of the remaining bytes are at hand.
  uint64_t available() const {
    return filled_ > position_ ? std::min(filled_, limit_) - position_ : 0;
  }

  /// The next `count` bytes or more, up to `kSliceBytes`. Valid until the next call.
  const uint8_t* peek(uint64_t count) { return peek(count, limit_); }

  void skip(uint64_t count) {
    if (count > remaining()) throw Truncated();
    position_ += count;
  }

  uint32_t take_length() {
    const auto length = load<uint32_t>(glance(4));
    position_ += 4;
    return length;
  }

 private:
  /// Snappy's blocks are decompressed no further than `enough`.
  const uint8_t* peek(uint64_t count, uint64_t enough) {
    if (count > available() || position_ > filled_) fill(count, enough);
    return data_ + (position_ - base_);
  }
  /// For a page's front. What follows may be passed over, or left to a GPU.
  const uint8_t* glance(uint64_t count) { return peek(count, position_ + count + 2 * kKiB); }

  void start(const Stream& stream);
  void rewind();
  void fill(uint64_t count, uint64_t enough);
  void decompress_more(uint64_t enough);
  void decompress_into(Output& output);
  Decompressor& begin_stream(Bytes head, bool single_pass);

  const ReadContext& context_;
  HostBuffer buffer_;
  Charge decompressor_charge_;
  std::unique_ptr<Decompressor> decompressor_;
  Codec decompressor_codec_ = Codec::kNone;
  Stream stream_;
  bool ends_in_checksum_ = false;
  bool stops_early_ = false;
  /// Snappy is taken to be in independent blocks, and so to need no history, until it is not.
  bool trusts_blocks_ = true;
  uint64_t capacity_ = 0;
  uint64_t consumed_ = 0;  // Of the stored bytes.
  // Offsets into the decompressed stream. `data_` holds [base_, filled_).
  const uint8_t* data_ = nullptr;
  uint64_t base_ = 0;
  uint64_t filled_ = 0;
  uint64_t position_ = 0;
  uint64_t limit_ = 0;
};

}  // namespace stoker::parquet
