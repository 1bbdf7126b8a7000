#pragma once

#include <algorithm>

#include "formats/packed.h"

// Parquet's hybrid of run-length encoding and bit-packing, on a GPU. One lane follows the runs and
// leaves marks, from which any other can find any integer.
namespace stoker::pages {

/// Where a run's header is, and the index of its first integer.
struct alignas(8) RunMark {
  /// There is one for the run that holds each integer whose index is a multiple of this.
  static constexpr uint32_t kEvery = 128;

  uint32_t at;
  uint32_t first;
};

struct Run {
  /// More than any page has.
  static constexpr uint32_t kLongest = 1 << 20;

  /// A header that is too long gives no `length`.
  STOKER_SHARED Run(const uint8_t* bytes, uint32_t at, uint32_t width) {
    uint32_t header = bytes[at++];
    for (uint32_t shift = 7; header >> shift != 0; shift += 7) {
      header = shift < 28 ? (header ^ 1U << shift) | uint32_t{bytes[at++]} << shift : 0;
      if (shift == 28) break;
    }
    is_packed = (header & 1) != 0;
    const uint32_t count = std::min(header >> 1, uint32_t{kLongest});
    length = is_packed ? 8 * count : count;
    begin = at;
    end = at + (is_packed ? count * width : (width + 7) / 8);
  }

  uint32_t length;
  /// Its bytes, after the header.
  uint32_t begin;
  uint32_t end;
  bool is_packed;
};

/// Marks the runs in bytes [begin, end). Returns how many of the first `most` integers they hold,
/// or 0 if a repeated value is too wide. Some writers pad them with zeros, which end them.
STOKER_SHARED uint32_t mark_runs(const uint8_t* bytes, uint32_t begin, uint32_t end, uint32_t width,
                                 uint32_t most, RunMark* marks) {
  constexpr uint32_t kEvery = RunMark::kEvery;
  const uint32_t value_bytes = (width + 7) / 8;
  const uint32_t spare_bits = width % 8 == 0 ? 0 : 0xff << width % 8;
  uint32_t first = 0;
  uint32_t faults = 0;
  for (uint32_t at = begin; first < most && at < end;) {
    // A lone lane pays dearly for each branch, so short runs have a loop with just one. Of the runs
    // that write a mark, the last holds its integer.
    for (uint32_t header = bytes[at]; (header & (header % 2 == 1 ? 0xe0 : 0x80)) == 0;) {
      static_assert(kEvery >= 0x1f / 2 * 8);
      const bool is_packed = (header & 1) != 0;
      const uint32_t next = at + 1 + (is_packed ? header / 2 * width : value_bytes);
      const uint32_t after = first + (is_packed ? header / 2 * 8 : header / 2);
      if (next >= end || after >= most || after == first) break;
      faults |= is_packed ? 0 : bytes[next - 1] & spare_bits;
      marks[(first + kEvery - 1) / kEvery] = {at, first};
      first = after;
      header = bytes[at = next];
    }
    const Run run(bytes, at, width);
    if (run.length == 0 || run.begin > end || (run.end > end && !run.is_packed)) break;
    if (!run.is_packed) faults |= bytes[run.end - 1] & spare_bits;
    // Writers may leave out the last run's padding.
    const uint32_t length = run.end > end ? 8 * (end - run.begin) / width : run.length;
    const uint32_t after = std::min(first + length, most);
    for (uint32_t mark = (first + kEvery - 1) / kEvery; mark * kEvery < after; ++mark)
      marks[mark] = {at, first};
    first = after;
    at = run.end;
  }
  return faults == 0 ? first : 0;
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
