#pragma once

#include "formats/parquet/runs.h"

namespace stoker::parquet {

struct RowCount {
  uint64_t rows_begun = 0;
  bool begins_with_row = false;
};

/// From the first `entries` repetition levels in `bytes`.
RowCount count_rows(PageBytes& bytes, uint64_t entries, uint32_t deepest, RunTable& table);

/// A page's repetition levels, read ahead of its values so that its slices can end where rows do.
class Repetitions {
 public:
  static constexpr uint32_t kAhead = kSliceRows;

  struct Cut {
    /// One for each entry, if they are needed. Valid until the next call.
    const uint8_t* levels;
    uint32_t entries;
    uint32_t rows_begun;
    bool ends_row;
  };

  explicit Repetitions(const ReadContext& context)
      : bytes_(context), ahead_(*context.memory_limit) {}

  /// To be opened before `reset`.
  PageBytes& bytes() { return bytes_; }
  void reset(uint64_t entries, uint32_t deepest, bool needs_levels);

  /// Takes up to `most` entries, which begin at most `rows` rows. So it takes none if `rows` is 0
  /// and a row begins. The page must have an entry left. Their `row_starts` go to `scratch`.
  Cut take(uint64_t rows, uint32_t most, SliceScratch& scratch);

 private:
  void refill(RunTable& table);
  void unpack_levels(const Encoded& levels, uint32_t count);

  PageBytes bytes_;
  HybridRuns runs_;
  uint32_t deepest_ = 0;
  uint64_t unread_ = 0;
  bool needs_levels_ = true;
  /// What has been read ahead. The levels of the same entries lie from `begin_` on.
  RowStarts starts_;
  HostBuffer ahead_;
  uint32_t begin_ = 0;
};

}  // namespace stoker::parquet
