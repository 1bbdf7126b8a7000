#pragma once

#include "features/program.h"

namespace stoker {

/// The capacity that a batch's ragged tensors need, going by what each input is known to hold:
/// usually, and at most if that is known too.
uint64_t likely_list_capacity(const Program& program, const std::vector<ColumnExtent>& extents);
uint64_t ample_list_capacity(const Program& program, const std::vector<ColumnExtent>& extents);

/// What the items of ragged tensors of `capacity` bytes take until they are laid out.
uint64_t ragged_staging_capacity(const Program& program, uint64_t capacity);

}  // namespace stoker
