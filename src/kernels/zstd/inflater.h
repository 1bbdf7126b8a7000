#pragma once

#include "io/zstd_frame.h"
#include "kernels/zstd/huffman_streams.h"
#include "kernels/zstd/writer.h"

// Zstandard for a team: the frame and its blocks (RFC 8878, section 3.1.1). Every thread reads the
// headers for itself, so all take the same branches. What versions of libzstd disagree on is
// refused, and so left to the library.
namespace stoker::pages::zstd {

class Inflater {
  static constexpr uint32_t kLargestBlock = 128 * kKiB;
  /// More than writers make of a page. A block takes microseconds, however little it holds.
  static constexpr uint32_t kMostBlocks = 512;
  /// Of blocks and of literals. Only literals can be treeless.
  enum Type : uint8_t { kRaw, kRun, kCompressed, kTreeless };

 public:
  struct Memory {
    HuffmanTable table;
    SequenceDecoder::Memory sequences;
    union {
      HuffmanBuilder builder;
      HuffmanStreams streams;
      SequenceDecoder::Work work;
      SequenceWriter writer;
    };
  };

  STOKER_SHARED static uint32_t scratch_bytes(uint32_t size) {
    return (std::min(size, uint32_t{kLargestBlock}) / sizeof(Granule) + 2) * sizeof(Granule);
  }

  /// The frame is bytes [begin, end) of `input`, which is read to one granule past the end. The
  /// buffers are aligned to granules, and `end` and `size` are below 128 MiB.
  STOKER_SHARED Inflater(const uint8_t* input, uint32_t begin, uint32_t end, uint8_t* output,
                         uint32_t size, uint8_t* scratch, Memory& memory)
      : input_(input),
        rest_{begin, end},
        output_(output),
        size_(size),
        scratch_(scratch),
        memory_(memory),
        sequences_(input, memory.sequences, memory.work) {}

  /// Returns whether it is one plain frame of exactly `size` bytes. The memory is then free.
  STOKER_SHARED bool run() {
    const bool is_sound = read_frame_header() && read_blocks();
    return team_.all([&](uint32_t) { return is_sound; });
  }

 private:
  STOKER_SHARED uint32_t number_at(uint32_t byte) const { return bits_at(input_, 8 * byte); }

  STOKER_SHARED bool read_frame_header() {
    constexpr uint32_t kLargestWindow = 128 * kMiB;
    if (!is_plain_frame({input_ + rest_.begin, input_ + rest_.end})) return false;
    const uint32_t descriptor = input_[rest_.begin + 4];
    const bool has_window = (descriptor & 0x20) == 0;
    const uint32_t size_bytes = descriptor < 0x40 ? !has_window : 1 << (descriptor >> 6);
    const uint32_t size_at = rest_.begin + 5 + has_window;
    rest_.begin = size_at + size_bytes;
    if (rest_.begin > rest_.end) return false;
    const uint32_t scale = input_[size_at - 1];
    const uint64_t window = has_window ? uint64_t{8 + scale % 8} << (7 + scale / 8) : size_;
    window_ = static_cast<uint32_t>(window);
    uint32_t stated = number_at(size_at);
    if (size_bytes < 4) stated = low_bits(stated, 8 * size_bytes) + (size_bytes == 2 ? 256 : 0);
    return window <= kLargestWindow && (size_bytes == 0 || stated == size_) &&
           (size_bytes < 8 || number_at(size_at + 4) == 0);
  }

  STOKER_SHARED bool read_blocks() {
    const uint32_t largest = std::min(window_, uint32_t{kLargestBlock});
    for (uint32_t count = 0; count < kMostBlocks; ++count) {
      const uint32_t header = low_bits(number_at(rest_.begin), 24);
      const uint32_t type = header >> 1 & 3;
      const uint32_t size = header >> 3;
      const uint32_t capacity = std::min(size_ - done_.bytes, largest);
      const Extent block{rest_.begin + 3, rest_.begin + 3 + (type == kRun ? 1 : size)};
      rest_.begin = block.end;
      if (block.end > rest_.end || size > largest) return false;
      if (type == kCompressed) {
        if (size < 3 || size == kLargestBlock || !read_compressed(block, capacity)) return false;
      } else {
        if (type > kCompressed || size > capacity) return false;
        if (type == kRun) fill(team_, input_[block.begin], output_ + done_.bytes, size);
        if (type == kRaw) copy(team_, {input_, block.begin}, output_ + done_.bytes, size);
        done_.bytes += size;
      }
      if (header % 2 != 0) return rest_.begin == rest_.end && done_.bytes == size_;
    }
    return false;
  }

  struct Literals {
    uint32_t type;
    uint32_t count;
    bool is_split;
    Extent extent;
  };

  STOKER_SHARED Literals read_literals_header(uint32_t at) const {
    const uint32_t header = number_at(at);
    const uint32_t type = header & 3;
    const uint32_t format = header >> 2 & 3;
    if (type == kRaw || type == kRun) {
      const uint32_t bytes = format % 2 == 0 ? 1 : 2 + format / 2;
      const uint32_t count = low_bits(header, 8 * bytes) >> (bytes == 1 ? 3 : 4);
      return {type, count, false, {at + bytes, at + bytes + (type == kRun ? 1 : count)}};
    }
    const uint32_t bytes = std::max(format, 1U) + 2;
    const uint32_t width = 4 * bytes - 2;
    const uint32_t stored = low_bits(bits_at(input_, 8 * at + 4 + width), width);
    return {type, low_bits(header >> 4, width), format > 0, {at + bytes, at + bytes + stored}};
  }

  STOKER_SHARED bool decode_literals(Literals literals, uint8_t* to) {
    if (literals.type == kRun) {
      fill(team_, input_[literals.extent.begin], to, literals.count);
      return true;
    }
    if (literals.type == kCompressed)
      has_table_ = memory_.builder.read(team_, input_, literals.extent, memory_.table);
    return has_table_ && memory_.streams.decode(team_, input_, literals.extent, literals.is_split,
                                                memory_.table, to, literals.count);
  }

  STOKER_SHARED bool read_compressed(Extent block, uint32_t capacity) {
    const Literals literals = read_literals_header(block.begin);
    block.begin = literals.extent.end;
    if (block.begin >= block.end || literals.count > capacity) return false;
    const uint32_t header = number_at(block.begin);
    const uint32_t first = header & 0xff;
    const uint32_t count = first < 0x80   ? first
                           : first < 0xff ? (first - 0x80) << 8 | (header >> 8 & 0xff)
                                          : 0x7f00 + (header >> 8 & 0xffff);
    block.begin += first < 0x80 ? 1 : first < 0xff ? 2 : 3;
    if (first == 0 ? block.begin != block.end : count == 0 || block.begin >= block.end)
      return false;

    const bool is_raw = literals.type == kRaw;
    if (!is_raw && !decode_literals(literals, count > 0 ? scratch_ : output_ + done_.bytes))
      return false;
    const Source source = is_raw ? Source{input_, literals.extent.begin} : Source{scratch_, 0};
    const uint32_t limit = done_.bytes + capacity - literals.count;
    done_.literals = 0;
    if (count > 0 && !sequences_.open(block)) return false;
    for (uint32_t left = count; left > 0;) {
      const uint32_t taken = std::min(left, uint32_t{SequenceDecoder::kBatch});
      left -= taken;
      if (!sequences_.decode(done_, taken, left == 0)) return false;
      const Progress* const batch = memory_.sequences.batch;
      done_ = batch[taken];
      if (done_.literals > literals.count || done_.bytes - done_.literals > limit ||
          !team_.all([&](uint32_t i) { return i >= taken || is_near(batch[i], batch[i + 1]); })) {
        return false;
      }
      memory_.writer.write(team_, batch, taken, source.bytes + source.first, output_);
    }
    const uint32_t unused = literals.count - done_.literals;
    if (is_raw || count > 0)
      copy(team_, {source.bytes, source.first + done_.literals}, output_ + done_.bytes, unused);
    done_.bytes += unused;
    return true;
  }

  /// Whether a sequence's match starts within the output and the window.
  STOKER_SHARED bool is_near(const Progress& before, const Progress& after) const {
    const uint32_t match = before.bytes + after.literals - before.literals;
    return after.offset() - 1 < std::min(match, window_);
  }

  const Team team_{kThreads};
  const uint8_t* input_;
  Extent rest_;
  uint8_t* output_;
  uint32_t size_;
  uint8_t* scratch_;
  Memory& memory_;
  SequenceDecoder sequences_;
  uint32_t window_ = 0;
  bool has_table_ = false;
  /// Bytes count from the frame's start, and literals from the block's.
  Progress done_ = Progress::start();
};

}  // namespace stoker::pages::zstd
