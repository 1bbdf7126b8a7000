#pragma once

#include <cstdint>

#include "stoker/state.h"

namespace stoker {

/// Where a loader stands: where its latest iterator is, and where the next one will start.
class Progress {
 public:
  Progress(uint64_t rows, const Batching& batching, bool repeat);

  const Batching& batching() const { return batching_; }

  /// Where a new iterator would start.
  Position start() const;
  /// Where the latest iterator's next batch is.
  const Position& upcoming() const { return upcoming_; }
  /// What a saved state holds.
  Position shown(uint64_t rewind) const;
  /// Whether a batch lies at `position`.
  bool has_batch(const Position& position) const;

  void begin_pass();
  bool pass_has_more() const;
  /// Counts the batch that `upcoming()` gave.
  void count_batch();
  void end_pass();

  void set_epoch(uint64_t epoch);
  /// Takes a position that was saved under `batching`. Throws if it is not a possible one.
  void load(const Position& position, const Batching& batching);

 private:
  uint64_t rows_;
  Batching batching_;
  bool repeat_;
  uint64_t epoch_steps_;
  Position start_;
  Position origin_;  // Of the latest pass.
  uint64_t delivered_ = 0;
  /// These follow from the two above, and are kept because every batch needs them.
  uint64_t origin_steps_ = 0;
  Position upcoming_;
  /// False once the caller has chosen the next start, which the pass must then leave alone.
  bool pass_moves_start_ = false;
  bool shows_pass_ = false;
};

}  // namespace stoker
