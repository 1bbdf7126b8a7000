#include <lz4.h>

#include "base/portable.h"
#include "io/decompressors.h"
#include "io/lz77.h"

namespace stoker {
namespace {

constexpr uint64_t kLengthContinues = 15;
constexpr uint64_t kShortestMatch = 4;

uint64_t big_endian_32(Bytes bytes) { return __builtin_bswap32(load<uint32_t>(bytes.data())); }

/// LZ4 blocks, bare or in Hadoop's framing: the size of a frame's content, then one or more blocks
/// that each follow their stored size.
class Lz4 final : public Decompressor {
 public:
  explicit Lz4(bool hadoop_frames) : hadoop_frames_(hadoop_frames) {}

  void reset(uint64_t stored, uint64_t size) override {
    stored_ = unframed_ = stored;
    size_ = size;
    step_ = Step::kStart;
    frame_left_ = block_left_ = 0;
  }

  void run(Bytes& input, Output& output) override {
    if (step_ == Step::kStart) start(input, output);
    while (block_left_ > 0 || step_ != Step::kToken || read_framing(input)) {
      Bytes block = input.first(std::min<uint64_t>(input.size(), block_left_));
      const size_t offered = block.size();
      const uint8_t* const first = output.at;
      while (advance(block, output, block_left_ - (offered - block.size()))) {
      }
      input = input.subspan(offered - block.size());
      block_left_ -= offered - block.size();
      const auto written = static_cast<uint64_t>(output.at - first);
      if (written > frame_left_) throw Malformed("LZ4: a block is longer than declared");
      frame_left_ -= written;
      if (block_left_ > 0 || step_ != Step::kToken) break;
    }
  }

  bool at_boundary() const override { return step_ == Step::kToken && block_left_ == 0; }

 private:
  enum class Step : uint8_t { kStart, kToken, kLiteralSize, kLiteral, kOffset, kMatchSize, kMatch };

  void start(Bytes& input, Output& output) {
    step_ = Step::kToken;
    // Some writers put bare blocks under Hadoop's codec number.
    framed_ = hadoop_frames_ && input.size() >= 8 && big_endian_32(input) <= size_ &&
              big_endian_32(input.subspan(4)) <= stored_ - 8;
    if (framed_) return;
    if (input.size() == stored_ && static_cast<uint64_t>(output.end - output.at) == size_) {
      const int count = LZ4_decompress_safe(reinterpret_cast<const char*>(input.data()),
                                            reinterpret_cast<char*>(output.at),
                                            static_cast<int>(stored_), static_cast<int>(size_));
      if (count < 0) throw Malformed("LZ4: corrupt block");
      input = {};
      output.at += count;
    } else {
      frame_left_ = size_;
      block_left_ = stored_;
    }
  }

  bool read_framing(Bytes& input) {
    // After a write that is larger than its buffer, Hadoop ends with a frame of nothing.
    const bool is_last_word = framed_ && frame_left_ == 0 && unframed_ == 4 && input.size() == 4;
    if (is_last_word && big_endian_32(input) == 0) input = {};
    const size_t length = frame_left_ == 0 ? 8 : 4;
    if (!framed_ || input.size() < length) return false;
    if (frame_left_ == 0) frame_left_ = big_endian_32(input);
    block_left_ = big_endian_32(input.subspan(length - 4));
    unframed_ -= length + block_left_;
    input = input.subspan(length);
    return true;
  }

  /// Returns false if the input ends before the length does.
  static bool extend(uint64_t& length, Bytes& input) {
    while (!input.empty()) {
      const uint8_t more = input[0];
      input = input.subspan(1);
      length += more;
      if (more != 255) return true;
    }
    return false;
  }

  /// Takes one sequence as far as it can go. Returns whether it got to the end.
  bool advance(Bytes& input, Output& output, uint64_t block_left) {
    const uint64_t unseen = block_left - input.size();
    if (step_ == Step::kToken) {
      if (input.empty()) return false;
      literal_ = input[0] >> 4;
      match_ = input[0] & 15;
      input = input.subspan(1);
      step_ = literal_ == kLengthContinues ? Step::kLiteralSize : Step::kLiteral;
    }
    if (step_ == Step::kLiteralSize) {
      if (!extend(literal_, input)) return false;
      step_ = Step::kLiteral;
    }
    if (step_ == Step::kLiteral) {
      copy_literal(literal_, input, output);
      if (literal_ > 0) return false;
      // A block's last sequence has no match.
      step_ = input.empty() && unseen == 0 ? Step::kToken : Step::kOffset;
    }
    if (step_ == Step::kOffset) {
      if (input.size() < 2) return false;
      offset_ = load<uint16_t>(input.data());
      input = input.subspan(2);
      step_ = match_ == kLengthContinues ? Step::kMatchSize : Step::kMatch;
      match_ += kShortestMatch;
    }
    if (step_ == Step::kMatchSize) {
      if (!extend(match_, input)) return false;
      step_ = Step::kMatch;
    }
    if (step_ == Step::kMatch) {
      if (offset_ == 0 || offset_ > static_cast<uint64_t>(output.at - output.history)) {
        throw Malformed("LZ4: a match reaches before the start of the data");
      }
      copy_match(match_, offset_, output);
      if (match_ > 0) return false;
      step_ = Step::kToken;
    }
    return true;
  }

  bool hadoop_frames_;
  bool framed_ = false;
  Step step_ = Step::kStart;
  uint64_t stored_ = 0;
  /// The stored bytes after the current block.
  uint64_t unframed_ = 0;
  uint64_t size_ = 0;
  uint64_t frame_left_ = 0;
  uint64_t block_left_ = 0;
  uint64_t literal_ = 0;
  uint64_t match_ = 0;
  uint64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<Decompressor> make_lz4_decompressor(bool hadoop_frames) {
  return std::make_unique<Lz4>(hadoop_frames);
}

}  // namespace stoker
