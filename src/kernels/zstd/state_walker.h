#pragma once

#include "kernels/zstd/codes.h"

namespace stoker::pages::zstd {

/// Leaves the checkpoints of some blocks. One thread follows the states, which nothing can share
/// out, and does no more. It reports no damage, since the `Inflater` meets the same before it needs
/// a checkpoint that is missing. Lives in shared memory.
class StateWalker {
 public:
  /// As team `number` of the frame's.
  STOKER_SHARED void run(const Team& team, const Frame& frame, uint32_t number) {
    // For each kind, the last sequences that did not repeat its table.
    Extent sources[kKinds] = {};
    frame.all_blocks([&](const Block& block) {
      if (block.sequence_count == 0) return true;
      const uint32_t modes = frame.input()[block.sequences.begin];
      STOKER_UNROLL
      for (uint32_t kind = 0; kind < kKinds; ++kind) {
        if (mode_of(modes, kind) != kRepeated) sources[kind] = block.sequences;
      }
      if (block.number % frame.teams() != number || block.checkpoint_count() == 0) return true;
      Extent rest{};
      // The last turn is for the block's own tables.
      STOKER_NO_UNROLL
      for (uint32_t kind = 0; kind <= kKinds; ++kind) {
        const bool is_own = kind == kKinds;
        if (!is_own && mode_of(modes, kind) != kRepeated) continue;
        rest = is_own      ? block.sequences
               : kind == 0 ? sources[0]
               : kind == 1 ? sources[1]
                           : sources[2];
        if (rest.begin == rest.end ||
            !tables_.read(team, frame.input(), rest, is_own ? kAllKinds : 1 << kind, fse_)) {
          return false;
        }
      }
      Stream stream{};
      if (!stream.open(frame.input(), rest)) return false;
      walk_block(team, frame.input(), stream, block);
      return true;
    });
  }

 private:
  /// States are kept as the places of their entries, in bytes.
  static constexpr uint32_t kScale = 4;
  /// The most bits of a sequence that the quick way reads.
  static constexpr int32_t kReach = 64 - kScale;
  static constexpr int32_t kStagedWords = 1024;
  /// From one checkpoint to the next, with what is loaded ahead.
  static constexpr int32_t kMostBits = 89 * Checkpoint::kEvery + 96;

  /// Laid out so that an addition, a shift and a mask lead from one to the next.
  struct alignas(1 << kScale) Entry {
    STOKER_SHARED static Entry of(uint32_t kind, uint32_t code, uint32_t width, uint32_t first) {
      const auto extra = static_cast<int32_t>(meaning_of(kind, code).extra_bits);
      const int32_t less = (kind == kLiterals ? kReach : 0) - extra - static_cast<int32_t>(width);
      return {less, kind == kLiterals ? less : -extra, ((1U << width) - 1) << kScale,
              first << kScale};
    }

    STOKER_SHARED uint32_t next(uint64_t bits, int32_t shift) const {
      return (shift_far_down(bits, shift) & mask) | first;
    }

    /// Minus all its bits, and minus its extra bits. Literals have `kReach` minus all in both, or
    /// the compiler would make the sums share a part, and so wait for it.
    int32_t less_all;
    int32_t less_extra;
    uint32_t mask;
    uint32_t first;
  };

  struct Walk {
    /// In the staged bits.
    int32_t position;
    uint32_t places[kKinds];
  };

  STOKER_SHARED void walk_block(const Team& team, const uint8_t* input, Stream stream,
                                const Block& block) {
    team.share(1, [&](uint32_t) {
      reached_ = tables_.start(input, stream);
      written_ = 0;
    });
    for (bool is_done = false; !is_done;) {
      const int32_t first = (reached_.position >> 5) + 1 - kStagedWords;
      team.share(kStagedWords, [&](uint32_t i) {
        staged_[i] = word_at(input, std::max(first + static_cast<int32_t>(i), 0));
      });
      is_done = team.all([&](uint32_t thread) {
        return thread > 0 || walk_staged(32 * first, block.checkpoints, block.checkpoint_count());
      });
    }
  }

  /// The staged bits start at `origin`. Returns whether all checkpoints are written.
  STOKER_SHARED bool walk_staged(int32_t origin, Checkpoint* checkpoints, uint32_t count) {
    Checkpoint reached = reached_;
    Walk walk{reached.position - origin, {}};
    for (uint32_t kind = 0; kind < kKinds; ++kind)
      walk.places[kind] = reached.state(kind) << kScale;
    uint32_t written = written_;
    for (; written < count && walk.position >= kMostBits; ++written) {
      const Walk before = walk;
      int32_t shifts = 0;
      STOKER_UNROLL
      for (uint32_t i = 0; i < Checkpoint::kEvery; ++i) shifts |= step<false>(walk);
      if (shifts < 0) {
        walk = before;
        STOKER_NO_UNROLL
        for (uint32_t i = 0; i < Checkpoint::kEvery; ++i) step<true>(walk);
      }
      reached = {origin + walk.position, 0};
      for (uint32_t kind = 0; kind < kKinds; ++kind)
        reached.states += walk.places[kind] >> kScale << kind * Checkpoint::kStateBits;
      checkpoints[written] = reached;
    }
    reached_ = reached;
    written_ = written;
    return written == count;
  }

  /// The quick way loads 64 bits while it waits for the entries. It returns a negative number if
  /// the sequence has more, and has then gone to arbitrary states.
  template <bool kIsWide>
  STOKER_SHARED int32_t step(Walk& walk) const {
    const auto entry = [&](uint32_t kind) {
      return load<Entry>(reinterpret_cast<const uint8_t*>(tables_.of(kind)) + walk.places[kind]);
    };
    const Entry literals = entry(kLiterals);
    const Entry match = entry(kMatch);
    const Entry offset = entry(kOffset);
    const int32_t less_extra = literals.less_all - kReach +
                               static_cast<int32_t>(count_ones(literals.mask)) + match.less_extra +
                               offset.less_extra;
    const int32_t skipped = kIsWide ? less_extra : 0;
    const auto top = static_cast<uint32_t>(walk.position + skipped);
    const uint32_t* const at = staged_ + top / 32;
    const uint64_t bits =
        uint64_t{shift_down(at[-1], at[0], top)} << 32 | shift_down(at[-2], at[-1], top);
    const int32_t left = literals.less_all + match.less_all + offset.less_all;
    walk.places[kLiterals] =
        literals.next(bits, literals.less_all + match.less_extra + offset.less_extra - skipped);
    walk.places[kMatch] =
        match.next(bits, literals.less_extra + match.less_all + offset.less_extra - skipped);
    walk.places[kOffset] = offset.next(bits, left - skipped);
    walk.position += left - kReach;
    return left;
  }

  CodeTables<Entry> tables_;
  Checkpoint reached_;
  uint32_t written_;
  union {
    FseBuilder fse_;
    uint32_t staged_[kStagedWords];
  };
};

}  // namespace stoker::pages::zstd
