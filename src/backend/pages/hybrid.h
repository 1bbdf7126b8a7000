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

/// Marks the runs in bytes [begin, end). Returns how many of the first `most` integers are sound.
STOKER_SHARED uint32_t mark_runs(const uint8_t* bytes, uint32_t begin, uint32_t end, uint32_t width,
                                 uint32_t most, RunMark* marks) {
  uint32_t first = 0;
  uint32_t marked = 0;
  for (uint32_t at = begin; first < most && at < end;) {
    const Run run(bytes, at, width);
    if (run.length == 0 || run.begin > end) break;
    uint32_t length = run.length;
    if (run.end > end) {
      // Writers may leave out the last run's padding.
      length = run.is_packed ? 8 * (end - run.begin) / width : 0;
    } else if (!run.is_packed && width % 8 != 0 && bytes[run.end - 1] >> width % 8 != 0) {
      break;
    }
    const uint32_t after = std::min(first + length, most);
    for (; marked < after; marked += RunMark::kEvery) marks[marked / RunMark::kEvery] = {at, first};
    first = after;
    at = run.end;
  }
  return first;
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
