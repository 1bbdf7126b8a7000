#pragma once

#include "loader/delivery.h"

namespace stoker {

/// Keeps `on_error="skip"` from hiding a dataset that is mostly broken.
class SkipTally {
 public:
  /// Warns in the first batch to have skipped rows. Throws a `DataError` if those of the batch at
  /// `position` would be too many for an epoch of `rows`.
  void admit(Delivery& delivery, const Position& position, uint64_t rows);
  void count(uint64_t skipped) {
    in_epoch_ += skipped;
    total_ += skipped;
  }
  /// The rows that follow are counted afresh.
  void restart() { in_epoch_ = 0; }

  uint64_t total() const { return total_; }

 private:
  uint64_t epoch_ = 0;
  uint64_t in_epoch_ = 0;
  uint64_t total_ = 0;
};

}  // namespace stoker
