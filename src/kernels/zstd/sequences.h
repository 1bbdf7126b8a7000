#pragma once

#include "kernels/zstd/fse.h"

// Decodes sequences a batch at a time (RFC 8878, section 3.1.1.3.2). One thread follows the states,
// which nothing can share out, and does no more. The team reads the lengths and offsets, and one
// scan adds up the lengths and resolves the repeated offsets.
namespace stoker::pages::zstd {

/// What some sequences do, or where they leave things if they are all those so far.
struct Progress {
  /// An offset is four times an amount, plus the earlier offset that it is added to, or this.
  static constexpr int32_t kAbsolute = 3;
  STOKER_SHARED static int32_t absolute(int32_t offset) { return 4 * offset + kAbsolute; }

  STOKER_SHARED static Progress start() { return {0, 0, {absolute(1), absolute(4), absolute(8)}}; }

  STOKER_SHARED static Progress of(uint32_t literals, uint32_t match, uint32_t offset_value) {
    constexpr uint32_t kTooFar = 1 << 28;
    const auto value = static_cast<int32_t>(std::min(offset_value, uint32_t{kTooFar}));
    const int32_t repeated = value - (literals > 0 ? 1 : 0);
    const int32_t offset = value > 3 ? absolute(value - 3) : repeated == 3 ? -4 : repeated;
    return {literals, literals + match, {offset, repeated < 1 ? 1 : 0, repeated < 2 ? 2 : 1}};
  }

  STOKER_SHARED Progress then(const Progress& later) const {
    const auto resolve = [&](int32_t offset) {
      const int32_t from = offset & 3;
      return from == kAbsolute ? offset : recent[from] + (offset & ~3);
    };
    return {literals + later.literals,
            bytes + later.bytes,
            {resolve(later.recent[0]), resolve(later.recent[1]), resolve(later.recent[2])}};
  }

  /// Of the last sequence.
  STOKER_SHARED uint32_t offset() const { return recent[0] >> 2; }

  uint32_t literals;
  uint32_t bytes;
  int32_t recent[3];
};

class SequenceDecoder {
  enum Kind : uint8_t { kLiterals, kOffset, kMatch, kKinds };
  /// The fields of three states add up without carries: the widths in the low byte, then a code of
  /// each kind, then the codes' extra bits.
  static constexpr uint32_t kCodeBits = 6;
  static constexpr uint32_t kExtraAt = 8 + kKinds * kCodeBits;
  static constexpr uint32_t kMostWidth = 26;
  static constexpr uint32_t kMostWordsEach = 3;

  struct Walk {
    State states[kKinds];
    int32_t position;
  };

  struct alignas(8) Step {
    uint32_t fields;
    uint32_t position;
  };

 public:
  static constexpr uint32_t kBatch = kThreads - 1;

  /// Lasts from block to block.
  struct Memory {
    State tables[kKinds][FseBuilder::kMostStates];
    uint32_t logs[kKinds];
    Walk walk;
    /// Before each sequence of the batch, and after the last.
    Progress batch[kBatch + 1];
  };

  union Work {
    FseBuilder fse;
    struct {
      alignas(uint32_t) uint8_t bits[4 * kMostWordsEach * (kBatch + 1)];
      Step steps[kBatch];
    } staged;
    Progress spare[kBatch + 1];
  };

  STOKER_SHARED SequenceDecoder(const uint8_t* input, Memory& memory, Work& work)
      : input_(input), memory_(memory), work_(work) {}

  /// `extent` is the rest of a block, after the number of sequences.
  STOKER_SHARED bool open(Extent extent) {
    const uint32_t modes = input_[extent.begin++];
    if (modes % 4 != 0) return false;
    for (uint32_t kind = 0; kind < kKinds; ++kind) {
      if (extent.begin >= extent.end || !read_table(kind, modes >> (6 - 2 * kind) & 3, extent))
        return false;
    }
    has_tables_ = true;
    if (!stream_.open(input_, extent)) return false;
    team_.share(1, [&](uint32_t) {
      BackwardReader reader(input_, stream_.top);
      for (uint32_t kind = 0; kind < kKinds; ++kind)
        memory_.walk.states[kind] = memory_.tables[kind][reader.take(memory_.logs[kind])];
      memory_.walk.position = reader.position();
    });
    return true;
  }

  /// Fills the batch. Its lengths and offsets are not yet checked.
  STOKER_SHARED bool decode(const Progress& before, uint32_t count, bool is_last) {
    const uint32_t words = kMostWordsEach * (count + 1);
    const int32_t first = (memory_.walk.position >> 5) + 1 - static_cast<int32_t>(words);
    team_.share(words, [&](uint32_t i) {
      store(work_.staged.bits + 4 * i,
            word_at(input_, std::max(first + static_cast<int32_t>(i), 0)));
    });
    if (!team_.all([&](uint32_t thread) {
          if (thread > 0) return true;
          if (!walk<false>(32 * first, count)) walk<true>(32 * first, count);
          // No states follow the last sequence.
          const int32_t unread = work_.staged.steps[count - 1].fields % 32;
          return !is_last || memory_.walk.position + unread == stream_.bottom;
        })) {
      return false;
    }
    team_.share(count + 1, [&](uint32_t i) {
      memory_.batch[i] = i == 0 ? before : read_sequence(work_.staged.steps[i - 1]);
    });
    team_.accumulate(memory_.batch, work_.spare, count + 1,
                     [](const Progress& one, const Progress& other) { return one.then(other); });
    return true;
  }

 private:
  struct Code {
    uint32_t base;
    uint32_t extra_bits;
  };

  /// The two kinds of length have the same steps, but for where they start to double.
  STOKER_SHARED static Code meaning(uint32_t kind, uint32_t code) {
    if (kind == kOffset) return {1U << code, code};
    const uint32_t least = kind == kMatch ? 3 : 0;
    const uint32_t exact = kind == kMatch ? 32 : 16;
    if (code < exact) return {least + code, 0};
    const uint32_t step = code - exact;
    if (step < 4) return {least + exact + 2 * step, 1};
    if (step < (kind == kMatch ? 11 : 9))
      return {least + exact + ((2 + step % 2) << step / 2), step / 2};
    const uint32_t bits = step - (kind == kMatch ? 4 : 3);
    return {least + (1 << bits), bits};
  }

  STOKER_SHARED bool read_table(uint32_t kind, uint32_t mode, Extent& extent) {
    enum Mode : uint8_t { kPredefined, kOneCode, kDescribed, kRepeated };
    if (mode == kRepeated) return has_tables_;
    FseBuilder& fse = work_.fse;
    if (!team_.all([&](uint32_t thread) {
          if (thread > 0) return true;
          const uint32_t codes = kind == kLiterals ? 36 : kind == kOffset ? 32 : 53;
          if (mode == kOneCode) return fse.only(input_[extent.begin], codes);
          if (mode == kDescribed) return fse.read(input_, extent, codes, kind == kOffset ? 8 : 9);
          return fse.preset(kind == kLiterals ? "543333333333322233333333343222220000"
                            : kind == kOffset
                                ? "22222233322222222222222200000"
                                : "25433333322222222222222222222222222222222222220000000",
                            kind == kOffset ? 5 : 6);
        })) {
      return false;
    }
    extent.begin = mode == kDescribed ? fse.end() : extent.begin + (mode == kOneCode);
    const uint32_t log = fse.log();
    fse.build(team_, memory_.tables[kind], [&](uint32_t code) {
      return code << (8 + kind * kCodeBits) | meaning(kind, code).extra_bits << kExtraAt;
    });
    team_.share(1, [&](uint32_t) { memory_.logs[kind] = log; });
    return true;
  }

  /// The staged bits start at `origin`. The quick way loads 64 bits while it waits for the states,
  /// and returns false if a sequence may have needed more.
  template <bool kIsWide>
  STOKER_SHARED bool walk(int32_t origin, uint32_t count) {
    const uint8_t* const staged = work_.staged.bits;
    State literals = memory_.walk.states[kLiterals];
    State offset = memory_.walk.states[kOffset];
    State match = memory_.walk.states[kMatch];
    uint32_t position = memory_.walk.position - origin;
    uint32_t greatest = 0;
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t fields = literals.fields + offset.fields + match.fields;
      const uint32_t extra_bits = fields >> kExtraAt;
      const uint32_t top = kIsWide ? position - extra_bits : position;
      const uint8_t* const at = staged + top / 32 * 4;
      const auto middle = load<uint32_t>(at - 4);
      uint32_t bits = shift_down(middle, load<uint32_t>(at), top);
      if (!kIsWide) {
        const uint32_t low = shift_down(load<uint32_t>(at - 8), middle, top);
        bits = static_cast<uint32_t>((uint64_t{bits} << 32 | low) << extra_bits >> 32);
      }
      const uint32_t match_bits = shift_up(0, bits, literals.fields);
      const uint32_t offset_bits = shift_up(0, bits, literals.fields + match.fields);
      literals = memory_.tables[kLiterals][literals.next(bits)];
      match = memory_.tables[kMatch][match.next(match_bits)];
      offset = memory_.tables[kOffset][offset.next(offset_bits)];
      work_.staged.steps[i] = {fields, position};
      position -= extra_bits + fields % 32;
      greatest = std::max(greatest, fields);
    }
    if (!kIsWide && (greatest >> kExtraAt) + kMostWidth > 64) return false;
    memory_.walk = {{literals, offset, match}, origin + static_cast<int32_t>(position)};
    return true;
  }

  STOKER_SHARED Progress read_sequence(Step step) const {
    const auto take = [&](uint32_t kind) {
      const Code code = meaning(kind, low_bits(step.fields >> (8 + kind * kCodeBits), kCodeBits));
      const uint32_t bits = bits_at(work_.staged.bits, step.position - 32);
      step.position -= code.extra_bits;
      return code.base + shift_up(bits, 0, code.extra_bits);
    };
    const uint32_t offset_value = take(kOffset);
    const uint32_t match = take(kMatch);
    return Progress::of(take(kLiterals), match, offset_value);
  }

  const Team team_{kThreads};
  const uint8_t* input_;
  Memory& memory_;
  Work& work_;
  Stream stream_{};
  bool has_tables_ = false;
};

}  // namespace stoker::pages::zstd
