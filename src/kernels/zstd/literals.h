#pragma once

#include "kernels/zstd/frame.h"
#include "kernels/zstd/huffman_streams.h"

namespace stoker::pages::zstd {

/// Puts the literals of some blocks where they wait in the output. Lives in shared memory.
class LiteralDecoder {
 public:
  /// As team `number` of the frame's.
  STOKER_SHARED void run(const Frame& frame, uint32_t number) {
    const Team team(kBlockThreads);
    uint32_t place = 0;
    // Of the last literals that had a tree.
    Extent tree{};
    const auto visit = [&](const Block& block) {
      const Literals& literals = block.literals;
      if (literals.type == kCompressed) tree = literals.extent;
      uint8_t* const to = frame.output() + place;
      place += literals.count;
      return block.number % frame.teams() != number ||
             decode(team, frame.input(), literals, tree, to);
    };
    const bool is_sound = frame.find_literals(place) && frame.all_blocks(visit);
    team.once_unsynced([&] { frame.verdicts()[number] = is_sound; });
  }

 private:
  STOKER_SHARED bool decode(const Team& team, const uint8_t* input, const Literals& literals,
                            Extent tree, uint8_t* to) {
    if (literals.type == kRaw) {
      copy_bytes(team, input, literals.extent.begin, literals.count, to);
      return true;
    }
    if (literals.type == kRun) {
      const uint8_t value = input[literals.extent.begin];
      team.share(literals.count, [&](uint32_t i) { to[i] = value; });
      return true;
    }
    return tree.begin < tree.end && builder_.read(team, input, tree, table_) &&
           streams_.decode(team, input, literals.type == kTreeless ? literals.extent : tree,
                           literals.is_split, table_, to, literals.count);
  }

  HuffmanTable table_;
  union {
    HuffmanBuilder builder_;
    HuffmanStreams streams_;
  };
};

}  // namespace stoker::pages::zstd
