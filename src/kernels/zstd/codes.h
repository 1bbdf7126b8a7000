#pragma once

#include "kernels/zstd/frame.h"
#include "kernels/zstd/fse.h"

// The three kinds of code that make a sequence, and their tables (RFC 8878, section 3.1.1.3.2.1).
namespace stoker::pages::zstd {

enum Kind : uint8_t { kLiterals, kOffset, kMatch, kKinds };
constexpr uint32_t kAllKinds = (1 << kKinds) - 1;
constexpr uint32_t kMostCodes = 53;

struct Meaning {
  uint32_t base;
  uint32_t extra_bits;
};

/// The two kinds of length have the same steps, but for where they start to double.
STOKER_SHARED Meaning meaning_of(uint32_t kind, uint32_t code) {
  if (kind == kOffset) return {1U << code % 32, code};
  const uint32_t least = kind == kMatch ? 3 : 0;
  const uint32_t exact = kind == kMatch ? 32 : 16;
  if (code < exact) return {least + code, 0};
  const uint32_t step = code - exact;
  if (step < 4) return {least + exact + 2 * step, 1};
  if (step < (kind == kMatch ? 11 : 9))
    return {least + exact + ((2 + step % 2) << step / 2), step / 2};
  const uint32_t bits = step - (kind == kMatch ? 4 : 3);
  return {least + (1U << bits % 32), bits};
}

enum Mode : uint8_t { kPredefined, kOneCode, kDescribed, kRepeated };

STOKER_SHARED uint32_t mode_of(uint32_t modes, uint32_t kind) {
  return modes >> (6 - 2 * kind) & 3;
}

/// Lives in shared memory. `Entry::of(kind, code, width, first)` makes an entry, whose next state
/// is `first` plus so many bits.
template <class Entry>
class CodeTables {
 public:
  STOKER_SHARED const Entry* of(uint32_t kind) const { return entries_ + first_entry(kind); }

  /// Builds those of a block's tables that are `wanted`, by a bit for each kind, and not repeated.
  /// Moves the start of `extent` past the descriptions.
  STOKER_SHARED bool read(const Team& team, const uint8_t* input, Extent& extent, uint32_t wanted,
                          FseBuilder& fse) {
    const uint32_t modes = input[extent.begin++];
    STOKER_NO_UNROLL
    for (uint32_t kind = 0; kind < kKinds; ++kind) {
      const uint32_t mode = mode_of(modes, kind);
      if (mode == kRepeated) continue;
      if (extent.begin >= extent.end || !team.all([&](uint32_t thread) {
            return thread > 0 || read_distribution(input, extent, kind, mode, fse);
          })) {
        return false;
      }
      extent.begin = mode == kDescribed ? fse.end() : extent.begin + (mode == kOneCode);
      if ((wanted >> kind & 1) == 0) {
        team.sync();
        continue;
      }
      team.once_unsynced([&] { logs_[kind] = fse.log(); });
      fse.build(team, [&](uint32_t state, uint32_t code, uint32_t width, uint32_t prefix) {
        entries_[first_entry(kind) + state] = Entry::of(kind, code, width, prefix << width);
      });
    }
    return modes % 4 == 0;
  }

  /// Before the first sequence.
  STOKER_SHARED Checkpoint start(const uint8_t* input, Stream stream) const {
    uint32_t bits = bits_below(input, stream.top);
    Checkpoint start{stream.top, 0};
    for (uint32_t kind = 0; kind < kKinds; ++kind) {
      start.states |= shift_up(bits, 0, logs_[kind]) << kind * Checkpoint::kStateBits;
      start.position -= static_cast<int32_t>(logs_[kind]);
      bits <<= logs_[kind];
    }
    return start;
  }

 private:
  /// Offsets have half as many states.
  STOKER_SHARED static uint32_t first_entry(uint32_t kind) {
    return (kind == kOffset ? 2 : kind / 2) * FseBuilder::kMostStates;
  }

  STOKER_SHARED static bool read_distribution(const uint8_t* input, Extent extent, uint32_t kind,
                                              uint32_t mode, FseBuilder& fse) {
    const uint32_t codes = kind == kLiterals ? 36 : kind == kOffset ? 32 : kMostCodes;
    if (mode == kOneCode) return fse.only(input[extent.begin], codes);
    if (mode == kDescribed) return fse.read(input, extent, codes, kind == kOffset ? 8 : 9);
    return fse.preset(kind == kLiterals ? "543333333333322233333333343222220000"
                      : kind == kOffset ? "22222233322222222222222200000"
                                        : "25433333322222222222222222222222222222222222220000000",
                      kind == kOffset ? 5 : 6);
  }

  Entry entries_[FseBuilder::kMostStates * 5 / 2];
  uint32_t logs_[kKinds];
};

}  // namespace stoker::pages::zstd
