#pragma once

#include <span>
#include <vector>

#include "formats/levels_and_values.h"
#include "formats/parquet/page_bytes.h"

// Readers of the encodings that are made of runs. They follow run headers, which can only be done
// in sequence, and leave the unpacking to a back end. Each `take` describes the next `count`
// integers, up to `kSliceRows`.
namespace stoker::parquet {

/// The hybrid of run-length encoding and bit-packing.
class HybridRuns {
 public:
  void reset(uint32_t width);
  /// For bits with no run header, as plain booleans are.
  void reset_to_bare_bits();
  Encoded take(PageBytes& bytes, uint32_t count, RunTable& table);
  /// For repetition levels of one bit.
  void take(PageBytes& bytes, uint32_t count, RowStarts& starts);

 private:
  /// Calls `add(bytes, run, length)` for each run, and returns all their bytes. The `width` is
  /// passed so that it can be a constant.
  template <class Add>
  Encoded walk(PageBytes& bytes, uint32_t count, uint32_t width, Add add);

  uint32_t width_ = 0;
  bool packed_ = false;
  uint32_t bit_phase_ = 0;
  uint64_t left_ = 0;
  uint64_t repeated_ = 0;
};

/// DELTA_BINARY_PACKED. The integers are differences, to be summed from `previous()`.
class DeltaRuns {
 public:
  void reset(PageBytes& bytes);
  uint64_t previous() const { return previous_; }
  uint64_t values_left() const { return values_left_; }
  /// `table` has room for `count` runs.
  Encoded take(PageBytes& bytes, uint32_t count, std::span<PackedRun> table);
  /// Straight after `reset`, moves `bytes` past all the integers and their padding.
  void pass_over(PageBytes& bytes);

 private:
  template <class Reader>
  void begin_miniblock(Reader& reader);

  std::vector<uint8_t> widths_;  // Of the block's miniblocks.
  size_t next_miniblock_ = 0;
  uint64_t miniblock_values_ = 0;
  uint64_t values_left_ = 0;
  uint64_t left_ = 0;  // In the miniblock.
  uint64_t least_delta_ = 0;
  uint64_t previous_ = 0;
  uint8_t width_ = 0;
  uint32_t bit_phase_ = 0;
};

/// How many of `rows` levels are `defined_level`. A higher one is `Malformed`.
uint32_t count_defined(const Encoded& levels, uint32_t rows, uint32_t defined_level);

}  // namespace stoker::parquet
