#pragma once

#include <algorithm>
#include <vector>

#include "base/random.h"

namespace stoker {

/// Consecutive rows of a window, which are numbered from `number` among those that are shuffled.
struct ShuffledRun {
  uint32_t number;
  uint32_t row;
};

/// The row with a number, which is not below that of the first of the runs.
STOKER_SHARED uint32_t row_in_runs(const ShuffledRun* runs, uint32_t count, uint32_t number) {
  for (; count > 1; count -= count / 2) runs += runs[count / 2].number <= number ? count / 2 : 0;
  return runs->row + (number - runs->number);
}

/// Some of the indices of a window that holds a whole dataset, as a rule that a GPU can apply.
/// Index `first + i` is the row with the number `permutation(i)`.
struct RowShuffle {
  uint32_t row_with(uint32_t number) const {
    return row_in_runs(runs.data(), static_cast<uint32_t>(runs.size()), number);
  }

  uint32_t first = 0;
  uint32_t rows = 0;
  Permutation permutation;
  std::vector<ShuffledRun> runs;
};

}  // namespace stoker
