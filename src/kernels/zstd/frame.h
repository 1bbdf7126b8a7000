#pragma once

#include "io/zstd_frame.h"
#include "kernels/zstd/bits.h"

// The headers of a frame and its blocks (RFC 8878, section 3.1.1). Every thread reads them for
// itself, so all take the same branches. What versions of libzstd disagree on is refused, and so
// left to the library.
namespace stoker::pages::zstd {

constexpr uint32_t kLargestBlock = 128 * kKiB;
constexpr uint32_t kShortestMatch = 3;

/// Where the decoding of sequences stands.
struct alignas(8) Checkpoint {
  /// Sequences from one to the next. An odd number keeps threads in different banks.
  static constexpr uint32_t kEvery = 15;
  static constexpr uint32_t kStateBits = 9;

  STOKER_SHARED uint32_t state(uint32_t kind) const {
    return low_bits(states >> kind * kStateBits, kStateBits);
  }

  int32_t position;
  uint32_t states;
};

/// Of blocks and of literals. Only literals can be treeless.
enum Type : uint8_t { kRaw, kRun, kCompressed, kTreeless };

struct Literals {
  uint32_t type;
  uint32_t count;
  bool is_split;
  Extent extent;
};

/// One that is not compressed is taken as literals alone.
struct Block {
  /// The first sequence needs none.
  STOKER_SHARED uint32_t checkpoint_count() const {
    return (std::max(sequence_count, 1U) - 1) / Checkpoint::kEvery;
  }

  uint32_t number;
  Literals literals;
  uint32_t sequence_count;
  /// What follows their number.
  Extent sequences;
  Checkpoint* checkpoints;
};

class Frame {
 public:
  /// The teams that share each of the first two stages: one for each block, if those are full.
  STOKER_SHARED static uint32_t teams_for(uint32_t size) {
    return (std::max(size, 1U) - 1) / kLargestBlock + 1;
  }

  STOKER_SHARED static uint32_t scratch_bytes(uint32_t size) {
    return static_cast<uint32_t>(
        round_up(checkpoint_bytes(size) + teams_for(size), sizeof(Granule)));
  }

  /// It is the `stored` bytes of `input`, which is read to one granule past their end. The buffers
  /// are aligned to granules, and smaller than 128 MiB.
  STOKER_SHARED Frame(const uint8_t* input, Extent stored, uint8_t* output, uint32_t size,
                      uint8_t* scratch)
      : input_(input), blocks_(stored), output_(output), size_(size), scratch_(scratch) {
    if (!read_header()) blocks_.end = blocks_.begin = 0;
  }

  STOKER_SHARED const uint8_t* input() const { return input_; }
  STOKER_SHARED uint8_t* output() const { return output_; }
  STOKER_SHARED uint32_t size() const { return size_; }
  STOKER_SHARED uint32_t window() const { return window_; }
  STOKER_SHARED uint32_t largest_block() const {
    return std::min(window_, uint32_t{kLargestBlock});
  }
  STOKER_SHARED uint32_t teams() const { return teams_for(size_); }
  /// For each team, whether the literals of its blocks were sound.
  STOKER_SHARED uint8_t* verdicts() const { return scratch_ + checkpoint_bytes(size_); }

  /// Returns whether the headers are sound and `visit(block)` gave true for all. The literals and
  /// checkpoints of those that it visits fit in the output and the scratch memory.
  template <class Visit>
  STOKER_SHARED bool all_blocks(Visit visit) const {
    /// More than writers make of a page. A block takes microseconds, however little it holds.
    constexpr uint32_t kMostBlocks = 512;
    Block block{};
    block.checkpoints = reinterpret_cast<Checkpoint*>(scratch_);
    uint32_t least_size = 0;
    for (uint32_t at = blocks_.begin; at < blocks_.end && block.number < kMostBlocks;) {
      const uint32_t header = low_bits(number_at(at), 24);
      const uint32_t type = header >> 1 & 3;
      const uint32_t size = header >> 3;
      const Extent body{at + 3, at + 3 + (type == kRun ? 1 : size)};
      at = body.end;
      if (at > blocks_.end || size > largest_block() || type > kCompressed) return false;
      block.literals = {type, size, false, body};
      block.sequence_count = 0;
      if (type == kCompressed && (size < 3 || size == kLargestBlock || !read_sections(body, block)))
        return false;
      least_size += block.literals.count + kShortestMatch * block.sequence_count;
      if (least_size > size_ || !visit(block)) return false;
      if (header % 2 != 0) return at == blocks_.end;
      ++block.number;
      block.checkpoints += block.checkpoint_count();
    }
    return false;
  }

  /// The literals of all blocks wait at the end of the output, from this byte on. What is written
  /// before them never overtakes those that are still needed.
  STOKER_SHARED bool find_literals(uint32_t& first) const {
    first = size_;
    return all_blocks([&](const Block& block) {
      first -= block.literals.count;
      return true;
    });
  }

 private:
  STOKER_SHARED static uint32_t checkpoint_bytes(uint32_t size) {
    return size / (kShortestMatch * Checkpoint::kEvery) * uint32_t{sizeof(Checkpoint)};
  }

  STOKER_SHARED uint32_t number_at(uint32_t byte) const { return bits_at(input_, 8 * byte); }

  STOKER_SHARED bool read_header() {
    constexpr uint32_t kLargestWindow = 128 * kMiB;
    if (!is_plain_frame({input_ + blocks_.begin, input_ + blocks_.end})) return false;
    const uint32_t descriptor = input_[blocks_.begin + 4];
    const bool has_window = (descriptor & 0x20) == 0;
    const uint32_t size_bytes = descriptor < 0x40 ? !has_window : 1 << (descriptor >> 6);
    const uint32_t size_at = blocks_.begin + 5 + has_window;
    blocks_.begin = size_at + size_bytes;
    if (blocks_.begin > blocks_.end) return false;
    const uint32_t scale = input_[size_at - 1];
    const uint64_t window = has_window ? uint64_t{8 + scale % 8} << (7 + scale / 8) : size_;
    window_ = static_cast<uint32_t>(window);
    uint32_t stated = number_at(size_at);
    if (size_bytes < 4) stated = low_bits(stated, 8 * size_bytes) + (size_bytes == 2 ? 256 : 0);
    return window <= kLargestWindow && (size_bytes == 0 || stated == size_) &&
           (size_bytes < 8 || number_at(size_at + 4) == 0);
  }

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

  STOKER_SHARED bool read_sections(Extent body, Block& block) const {
    block.literals = read_literals_header(body.begin);
    const uint32_t at = block.literals.extent.end;
    if (at >= body.end || block.literals.count > largest_block()) return false;
    const uint32_t header = number_at(at);
    const uint32_t first = header & 0xff;
    block.sequence_count = first < 0x80   ? first
                           : first < 0xff ? (first - 0x80) << 8 | (header >> 8 & 0xff)
                                          : 0x7f00 + (header >> 8 & 0xffff);
    block.sequences = {at + (first < 0x80 ? 1 : first < 0xff ? 2 : 3), body.end};
    if (first == 0) return block.sequences.begin == body.end;
    return block.sequence_count > 0 && block.sequences.begin < body.end;
  }

  const uint8_t* input_;
  /// Empty if the frame's header is refused.
  Extent blocks_;
  uint8_t* output_;
  uint32_t size_;
  uint8_t* scratch_;
  uint32_t window_ = 0;
};

}  // namespace stoker::pages::zstd
