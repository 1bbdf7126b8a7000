#pragma once

#include <algorithm>

#include "formats/packed.h"
#include "formats/whole_page.h"
#include "kernels/atomics.h"
#include "kernels/pages/chain.h"

// Parquet's hybrid of run-length encoding and bit-packing, on a GPU. A team follows the runs and
// leaves marks, from which any thread can find any integer.
namespace stoker::pages {

/// Where a run's header is, and the index of its first integer.
struct alignas(8) RunMark {
  /// There is one for the run that holds each integer whose index is a multiple of this.
  static constexpr uint32_t kEvery = 128;

  uint32_t at;
  uint32_t first;
};

struct Run {
  static constexpr uint32_t kLongest = WholePage::kMostRows;

  /// A header that is too long gives no `length`.
  STOKER_SHARED Run(const uint8_t* bytes, uint32_t at, uint32_t width) {
    uint32_t header = bytes[at++];
    for (uint32_t shift = 7; header >> shift != 0; shift += 7) {
      header = shift < 28 ? (header ^ 1U << shift) | uint32_t{bytes[at++]} << shift : 0;
      if (shift == 28) break;
    }
    is_packed = (header & 1) != 0;
    const uint32_t count = std::min(header >> 1, uint32_t{kLongest});
    length = is_packed ? std::min(8 * count, uint32_t{kLongest}) : count;
    begin = at;
    end = at + (is_packed ? count * width : (width + 7) / 8);
  }

  uint32_t length;
  /// Its bytes, after the header.
  uint32_t begin;
  uint32_t end;
  bool is_packed;
};

/// A run as an element of a `Chain`. One that has no length, or is cut off, ends that.
struct ParseRun {
  struct Element {
    uint32_t stored;
    uint32_t length;
    bool is_packed;

    STOKER_SHARED bool is_like(const Element& other) const {
      return stored == other.stored && length == other.length && is_packed == other.is_packed;
    }
  };

  STOKER_SHARED Element operator()(const uint8_t* bytes, uint32_t at) const {
    const Run run(bytes, 0, width);
    const uint32_t left = end - at;
    if (run.length > 0 && run.end <= left) return {run.end, run.length, run.is_packed};
    // Writers may leave out the last run's padding.
    const bool has_some = run.length > 0 && run.is_packed && run.begin < left;
    return {left, has_some ? std::min(8 * (left - run.begin) / width, run.length) : 0, true};
  }

  uint32_t end;
  uint32_t width;
};

/// Marks the runs in bytes [begin, end). Returns how many of the first `most` integers they hold,
/// or 0 if a repeated value is too wide. Some writers pad them with zeros, which end them.
STOKER_SHARED uint32_t mark_runs(const uint8_t* bytes, uint32_t begin, uint32_t end, uint32_t width,
                                 uint32_t most, RunMark* marks, ChainMemory& memory) {
  constexpr uint32_t kEvery = RunMark::kEvery;
  const Team team(kThreads);
  const ParseRun parse{end, width};
  const uint32_t spare_bits = width % 8 == 0 ? 0 : 0xff << width % 8;
  const auto mark = [&](ParseRun::Element run, const uint8_t* stored, uint32_t at, uint32_t first) {
    const uint32_t after = std::min(first + run.length, most);
    for (uint32_t i = (first + kEvery - 1) / kEvery; i * kEvery < after; ++i)
      marks[i] = {at, first};
    return run.is_packed || first >= most || (stored[run.stored - 1] & spare_bits) == 0;
  };

  // Writers mostly repeat one header, so each thread guesses where its run is, and the guesses up
  // to the first wrong one are taken. A chain has the rest, once that stops paying.
  constexpr uint32_t kFreeGuesses = 4;
  constexpr uint32_t kRunsWorthAGuess = 8;
  RunMark rest{begin, 0};
  bool is_sound = true;
  uint32_t& alike = memory.ends[0];
  for (uint32_t guesses = 0, runs = 0; is_sound && rest.at < end && rest.first < most &&
                                       guesses < kFreeGuesses + runs / kRunsWorthAGuess;
       ++guesses) {
    const ParseRun::Element run = parse(bytes + rest.at, rest.at);
    const auto at = [&](uint32_t thread) { return rest.at + thread * run.stored; };
    const uint32_t most_alike = std::min((end - rest.at) / run.stored, uint32_t{kThreads});
    team.share(1, [&](uint32_t) { alike = most_alike; });
    team.each([&](uint32_t thread) {
      if (thread < most_alike && !parse(bytes + at(thread), at(thread)).is_like(run))
        atomic_min(alike, thread);
    });
    const uint32_t taken = alike;
    is_sound = team.all([&](uint32_t thread) {
      return thread >= taken ||
             mark(run, bytes + at(thread), at(thread), rest.first + thread * run.length);
    });
    rest = {at(taken), rest.first + taken * run.length};
    runs += taken;
  }

  uint32_t count = rest.first;
  for (Chain chain(bytes, rest.at, end, parse, memory);
       is_sound && count < most && chain.take_tile(); count += chain.length()) {
    is_sound = team.all([&](uint32_t thread) {
      bool are_sound = true;
      chain.for_each(thread, [&](auto run, const uint8_t* stored, uint32_t at, uint32_t before) {
        are_sound &= mark(run, stored, at, count + before);
      });
      return are_sound;
    });
  }
  return is_sound ? std::min(count, most) : 0;
}

/// Reads sound integers, from any one on.
class RunReader {
 public:
  STOKER_SHARED RunReader(const uint8_t* bytes, uint32_t width, RunMark mark)
      : bytes_(bytes), width_(width), first_(mark.first), run_(bytes, mark.at, width) {}

  STOKER_SHARED uint32_t at(uint32_t index) {
    seek(index);
    const uint32_t skipped = run_.is_packed ? (index - first_) * width_ : 0;
    return static_cast<uint32_t>(read_bits(bytes_, 8 * run_.begin + skipped, width_));
  }

  /// Up to 32 integers of one bit.
  STOKER_SHARED uint32_t bits(uint32_t index, uint32_t count) {
    uint64_t word = 0;
    for (uint32_t done = 0; done < count;) {
      seek(index + done);
      const uint32_t skipped = index + done - first_;
      const uint32_t part = std::min(count - done, run_.length - skipped);
      word |= (run_.is_packed ? read_bits(bytes_, 8 * run_.begin + skipped, part)
                              : bytes_[run_.begin] * ((uint64_t{1} << part) - 1))
              << done;
      done += part;
    }
    return static_cast<uint32_t>(word);
  }

 private:
  STOKER_SHARED void seek(uint32_t index) {
    while (index - first_ >= run_.length) {
      first_ += run_.length;
      run_ = Run(bytes_, run_.end, width_);
    }
  }

  const uint8_t* bytes_;
  uint32_t width_;
  uint32_t first_;
  Run run_;
};

}  // namespace stoker::pages
