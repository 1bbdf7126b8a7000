#pragma once

#include "device/cpu/kernels.h"

namespace stoker::cpu {

/// Writes a batch's ragged tensors if `judge` allows, and sets each one's `items`. Raises `fault`
/// if one has too many.
ListOutcome lay_out(const ProgramView& program, const Stash& stash, bool is_stash_full,
                    const ListJob& job, uint64_t* items, FaultWord& fault, const Kernels& kernels);

}  // namespace stoker::cpu
