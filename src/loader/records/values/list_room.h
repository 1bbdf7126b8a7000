#pragma once

#include "loader/records/values/record_program.h"

namespace stoker {

/// The room that a batch's ragged tensors take, going by what each slot is known to hold: usually,
/// and at most if that is known too.
uint64_t likely_list_room(const RecordProgram& program, const std::vector<ColumnExtent>& extents);
uint64_t ample_list_room(const RecordProgram& program, const std::vector<ColumnExtent>& extents);

inline uint64_t stashed_size(const ListSource& source) {
  return size_of(source.values.element.result);
}
/// What the items of ragged tensors of `room` bytes take until they are laid out.
uint64_t stash_room(const RecordProgram& program, uint64_t room);

}  // namespace stoker
