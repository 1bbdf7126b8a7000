#pragma once

#include "formats/arrow/columns.h"
#include "stoker/dataset.h"

namespace stoker::arrow {

/// Gives `sink` the levels and values of some `rows` of a batch, whose first is the dataset's
/// `first_row`. Throws `Malformed`.
void shred(const Column& column, const ArrowArray& batch, Range rows, uint64_t first_row,
           SliceScratch& scratch, LevelsSink& sink);

}  // namespace stoker::arrow
