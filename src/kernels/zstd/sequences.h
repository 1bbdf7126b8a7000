#pragma once

#include "kernels/zstd/codes.h"

// Decodes sequences a batch at a time (RFC 8878, section 3.1.1.3.2). A thread reads those from one
// checkpoint to the next, and one scan adds up the lengths and resolves the repeated offsets.
namespace stoker::pages::zstd {

/// What some sequences do, or where they leave things if they are all those so far.
struct Progress {
  /// An offset is four times an amount, plus the earlier offset that it is added to, or this.
  static constexpr int32_t kAbsolute = 3;
  STOKER_SHARED static int32_t absolute(int32_t offset) { return 4 * offset + kAbsolute; }

  STOKER_SHARED static Progress none() { return {0, 0, {0, 1, 2}}; }
  STOKER_SHARED static Progress start() { return {0, 0, {absolute(1), absolute(4), absolute(8)}}; }

  STOKER_SHARED void add(uint32_t literal_count, uint32_t match, uint32_t offset_value) {
    constexpr uint32_t kTooFar = 1 << 28;
    const auto value = static_cast<int32_t>(std::min(offset_value, uint32_t{kTooFar}));
    const int32_t repeated = value - (literal_count > 0 ? 1 : 0);
    const int32_t offset = value > 3       ? absolute(value - 3)
                           : repeated == 3 ? recent[0] - 4
                                           : pick(repeated);
    recent[2] = repeated < 2 ? recent[2] : recent[1];
    recent[1] = repeated < 1 ? recent[1] : recent[0];
    recent[0] = offset;
    literals += literal_count;
    bytes += literal_count + match;
  }

  /// An index would move the offsets out of registers.
  STOKER_SHARED int32_t pick(int32_t which) const {
    const int32_t first = recent[0];
    const int32_t second = recent[1];
    const int32_t third = recent[2];
    return which == 0 ? first : which == 1 ? second : third;
  }

  /// An offset of the sequences that follow these.
  STOKER_SHARED int32_t resolve(int32_t offset) const {
    const int32_t earlier = pick(offset & 3);
    return (offset & 3) == kAbsolute ? offset : earlier + (offset & ~3);
  }

  STOKER_SHARED Progress then(const Progress& later) const {
    return {literals + later.literals,
            bytes + later.bytes,
            {resolve(later.recent[0]), resolve(later.recent[1]), resolve(later.recent[2])}};
  }

  uint32_t literals;
  uint32_t bytes;
  int32_t recent[3];
};

/// It ends where the next begins.
struct Sequence {
  /// In the output: where its literals wait, and where they go.
  uint32_t literals;
  uint32_t begin;
  int32_t offset;
};

/// Lives in shared memory.
class SequenceDecoder {
  static constexpr uint32_t kMostGroups = 128;

 public:
  static constexpr uint32_t kBatch = kMostGroups * Checkpoint::kEvery;

  /// Needed only during a call.
  union Work {
    FseBuilder fse;
    struct {
      /// Before each thread's group of sequences, and after the last.
      Progress sums[kMostGroups + 1];
      Progress spare[kMostGroups + 1];
    } scan;
  };

  /// Reads the tables of a block that has sequences, and finds their bits.
  STOKER_SHARED bool open(const Team& team, const uint8_t* input, const Block& block, bool is_first,
                          Stream& stream, Work& work) {
    if (is_first) {
      for (uint32_t kind = 0; kind < kKinds; ++kind) {
        if (mode_of(input[block.sequences.begin], kind) == kRepeated) return false;
      }
      team.share(kKinds * kMostCodes, [&](uint32_t i) {
        bases_[i / kMostCodes][i % kMostCodes] = meaning_of(i / kMostCodes, i % kMostCodes).base;
      });
    }
    Extent rest = block.sequences;
    return tables_.read(team, input, rest, kAllKinds, work.fse) && stream.open(input, rest);
  }

  /// Decodes `count` of the block's sequences, from number `first`, and adds them to `done`. Their
  /// lengths and offsets are not yet checked.
  STOKER_SHARED bool decode(const Team& team, const uint8_t* input, const Block& block,
                            Stream stream, uint32_t first, uint32_t count, Progress& done,
                            Sequence* batch, Work& work) const {
    constexpr uint32_t kEvery = Checkpoint::kEvery;
    Progress* const sums = work.scan.sums;
    const uint32_t groups = (count + kEvery - 1) / kEvery;
    if (!team.all([&](uint32_t group) {
          if (group >= groups) return true;
          if (group == 0) sums[0] = done;
          const uint32_t at = first + group * kEvery;
          const uint32_t left = block.sequence_count - at;
          const int32_t end = read_group(
              input, at == 0 ? tables_.start(input, stream) : block.checkpoints[at / kEvery - 1],
              std::min(left, uint32_t{kEvery}), batch + group * kEvery, sums[group + 1]);
          return left > kEvery || end == stream.bottom;
        })) {
      return false;
    }
    team.accumulate(sums, work.scan.spare, groups + 1,
                    [](const Progress& one, const Progress& other) { return one.then(other); });
    done = sums[groups];
    team.share(count, [&](uint32_t i) {
      const Progress before = sums[i / kEvery];
      const Sequence own = batch[i];
      batch[i] = {before.literals + own.literals, before.bytes + own.begin,
                  before.resolve(own.offset) >> 2};
    });
    return true;
  }

 private:
  struct Entry {
    STOKER_SHARED static Entry of(uint32_t kind, uint32_t code, uint32_t width, uint32_t first) {
      return {meaning_of(kind, code).extra_bits | width << 8 | code << 16 | first << 23};
    }

    STOKER_SHARED uint32_t extra_bits() const { return fields & 0xff; }
    STOKER_SHARED uint32_t width() const { return fields >> 8 & 0xff; }
    STOKER_SHARED uint32_t code() const { return fields >> 16 & 63; }
    /// Takes its bits from the top.
    STOKER_SHARED uint32_t next(uint32_t bits) const {
      return (fields >> 23) + shift_up(bits, 0, width());
    }

    uint32_t fields;
  };

  /// The sequences count from the group's start. Returns where the last one's extra bits end.
  STOKER_SHARED int32_t read_group(const uint8_t* input, Checkpoint from, uint32_t count,
                                   Sequence* group, Progress& sum) const {
    Entry literals = tables_.of(kLiterals)[from.state(kLiterals)];
    Entry offset = tables_.of(kOffset)[from.state(kOffset)];
    Entry match = tables_.of(kMatch)[from.state(kMatch)];
    Progress progress = Progress::none();
    int32_t position = from.position;
    int32_t end = 0;
    for (uint32_t i = 0; i < count; ++i) {
      const auto value = [&](uint32_t kind, Entry entry, uint32_t bits) {
        return bases_[kind][entry.code()] + shift_up(bits, 0, entry.extra_bits());
      };
      const Entry all{literals.fields + offset.fields + match.fields};
      end = position - static_cast<int32_t>(all.extra_bits());
      const uint32_t states = bits_below(input, end);
      const uint32_t lengths =
          bits_below(input, position - static_cast<int32_t>(offset.extra_bits()));
      const Progress before = progress;
      progress.add(value(kLiterals, literals, lengths << match.extra_bits()),
                   value(kMatch, match, lengths),
                   value(kOffset, offset, bits_below(input, position)));
      position = end - static_cast<int32_t>(all.width());
      offset = tables_.of(kOffset)[offset.next(states << (literals.width() + match.width()))];
      match = tables_.of(kMatch)[match.next(states << literals.width())];
      literals = tables_.of(kLiterals)[literals.next(states)];
      group[i] = {before.literals, before.bytes, progress.recent[0]};
    }
    sum = progress;
    return end;
  }

  CodeTables<Entry> tables_;
  uint32_t bases_[kKinds][kMostCodes];
};

}  // namespace stoker::pages::zstd
