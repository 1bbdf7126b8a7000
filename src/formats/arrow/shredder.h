#pragma once

#include "base/picks.h"
#include "formats/arrow/columns.h"

namespace stoker::arrow {

/// A record batch, and its rows in the dataset.
struct Batch {
  const ArrowArray* array;
  Range rows;
};

/// Gives `sink` the levels and values of the chosen rows, and looks at no others. `batches` are a
/// table's, in order, and `picks` number its rows from `first_row`. Throws `Malformed`.
void shred(const Column& column, std::span<const Batch> batches, uint64_t first_row,
           const Picks& picks, SliceScratch& scratch, LevelsSink& sink);

}  // namespace stoker::arrow
