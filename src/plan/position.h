#pragma once

#include <cstdint>

#include "stoker/state.h"

namespace stoker {

Position start_of_epoch(uint64_t epoch, uint64_t rows);

/// The position `steps` batches later, which is in a later epoch once this one's are all taken.
Position advance(const Position& from, uint64_t steps, uint64_t rows, const Batching& batching);

/// A position from which `to` deals out exactly the rows that `from` has not yet delivered.
Position redeal(const Position& position, const Batching& from, const Batching& to);

}  // namespace stoker
