#pragma once

#include <algorithm>
#include <array>

#include "base/portable.h"
#include "formats/page_slice.h"

namespace stoker {

/// A bit for each of up to `kSliceRows` entries of lists, set if it begins a row.
class RowStarts {
 public:
  uint32_t size() const { return size_; }
  const void* data() const { return words_.data(); }

  class Appender;
  /// From repetition levels of a byte each.
  void append(const uint8_t* levels, uint32_t count);
  /// Moves the first `count` to `front`.
  void take(uint32_t count, RowStarts& front);

  bool has(uint32_t entry) const { return (words_[entry / 64] >> entry % 64 & 1) != 0; }
  uint32_t count_before(uint32_t end) const;
  /// The entry that begins row number `row`, which must be among them.
  uint32_t find(uint32_t row) const;
  /// The same for the last row that begins before `end`.
  uint32_t last_before(uint32_t end) const;
  /// Writes each entry that begins a row, and returns the end of those.
  uint16_t* list(uint16_t* out) const;

 private:
  static uint64_t low_bits(uint32_t count) { return (uint64_t{1} << count) - 1; }

  std::array<uint64_t, kSliceRows / 64 + 2> words_{};
  uint32_t size_ = 0;
};

/// Levels come in very many short runs, so the word being filled is kept out of memory.
class RowStarts::Appender {
 public:
  explicit Appender(RowStarts& starts)
      : starts_(starts), size_(starts.size_), word_(starts.words_[size_ / 64]) {}
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;
  ~Appender() {
    starts_.words_[size_ / 64] = word_;
    starts_.size_ = size_;
  }

  /// Of repetition levels of one bit.
  void add_run(const uint8_t* bytes, const PackedRun& run, uint32_t count) {
    constexpr uint32_t kAtOnce = 56;
    if (run.base == 1) return add(0, count);
    for (uint32_t bit = run.bit_offset;; bit += kAtOnce, count -= kAtOnce) {
      const uint64_t zeros = ~(run.width == 0 ? 0 : load<uint64_t>(bytes + bit / 8) >> bit % 8);
      if (count <= kAtOnce) return add(zeros & low_bits(count), count);
      add(zeros & low_bits(kAtOnce), kAtOnce);
    }
  }

  /// `bits` has none beyond `count`, and none at all if that is over 64.
  void add(uint64_t bits, uint32_t count) {
    const uint32_t used = size_ % 64;
    starts_.words_[size_ / 64] = word_ |= bits << used;
    const uint64_t keeps = 0 - uint64_t{used + count < 64};
    word_ = (word_ & keeps) | bits >> 1 >> (63 - used);
    size_ += count;
  }

 private:
  RowStarts& starts_;
  uint32_t size_;
  uint64_t word_;
};

}  // namespace stoker
