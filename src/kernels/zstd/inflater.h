#pragma once

#include "kernels/zstd/writer.h"

namespace stoker::pages::zstd {

/// Makes a frame's output, once each of its teams has been through the `LiteralDecoder` and the
/// `StateWalker`.
class Inflater {
 public:
  struct Memory {
    SequenceDecoder decoder;
    /// A block's last literals are one more sequence, and another marks the end.
    Sequence batch[SequenceDecoder::kBatch + 2];
    union {
      SequenceDecoder::Work work;
      SequenceWriter writer;
    };
  };

  STOKER_SHARED Inflater(const Frame& frame, Memory& memory) : frame_(frame), memory_(memory) {}

  /// Returns whether it is one plain frame of exactly its size.
  STOKER_SHARED bool run() {
    for (uint32_t team = 0; team < frame_.teams(); ++team) {
      if (frame_.verdicts()[team] == 0) return false;
    }
    return frame_.find_literals(done_.literals) &&
           frame_.all_blocks([&](const Block& block) { return write_block(block); }) &&
           done_.bytes == frame_.size();
  }

 private:
  STOKER_SHARED bool write_block(const Block& block) {
    const uint32_t begin = done_.bytes;
    const uint32_t literals_end = done_.literals + block.literals.count;
    Stream stream{};
    if (block.sequence_count > 0) {
      if (!memory_.decoder.open(team_, frame_.input(), block, !has_tables_, stream, memory_.work))
        return false;
      has_tables_ = true;
    }
    for (uint32_t first = 0; first == 0 || first < block.sequence_count;
         first += SequenceDecoder::kBatch) {
      const uint32_t left = block.sequence_count - first;
      const uint32_t count = std::min(left, uint32_t{SequenceDecoder::kBatch});
      if (count > 0 && !memory_.decoder.decode(team_, frame_.input(), block, stream, first, count,
                                               done_, memory_.batch, memory_.work)) {
        return false;
      }
      if (done_.literals > literals_end || done_.bytes > done_.literals ||
          !write_batch(count, count == left ? literals_end - done_.literals : 0)) {
        return false;
      }
    }
    return done_.bytes - begin <= frame_.largest_block();
  }

  /// So many `literals` follow the sequences.
  STOKER_SHARED bool write_batch(uint32_t count, uint32_t literals) {
    Sequence* const batch = memory_.batch;
    // After the frame's last match they are in place.
    const uint32_t moved = done_.bytes < done_.literals ? literals : 0;
    team_.share(2, [&](uint32_t i) {
      batch[count + i] = {done_.literals + i * moved, done_.bytes + i * moved, 0};
    });
    done_.literals += literals;
    done_.bytes += literals;
    if (!team_.all([&](uint32_t thread) {
          bool are_near = true;
          for (uint32_t i = thread; i < count; i += kFrameThreads)
            are_near &= is_near(batch[i], batch[i + 1]);
          return are_near;
        })) {
      return false;
    }
    memory_.writer.write(team_, batch, count + 1, frame_.output());
    return true;
  }

  /// Whether a sequence's match starts within the output and the window.
  STOKER_SHARED bool is_near(const Sequence& sequence, const Sequence& next) const {
    const uint32_t match = sequence.begin + next.literals - sequence.literals;
    return static_cast<uint32_t>(sequence.offset) - 1 < std::min(match, frame_.window());
  }

  const Team team_{kFrameThreads};
  Frame frame_;
  Memory& memory_;
  bool has_tables_ = false;
  /// As places in the output.
  Progress done_ = Progress::start();
};

}  // namespace stoker::pages::zstd
