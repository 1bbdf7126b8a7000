#pragma once

#include "features/program.h"

namespace stoker {

/// The room that a batch's ragged tensors take, going by what each input is known to hold: usually,
/// and at most if that is known too.
uint64_t likely_list_room(const Program& program, const std::vector<ColumnExtent>& extents);
uint64_t ample_list_room(const Program& program, const std::vector<ColumnExtent>& extents);

/// What the items of ragged tensors of `room` bytes take until they are laid out.
uint64_t stash_room(const Program& program, uint64_t room);

}  // namespace stoker
