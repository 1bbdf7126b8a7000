#pragma once

#include <malloc.h>

#include <cstddef>

namespace stoker {

/// Has malloc give the system the small blocks that it keeps, after those for so many files,
/// columns or cursors were freed. That walks the heap of the whole process, so it is not done for a
/// few.
inline void return_freed_memory(size_t items) {
  constexpr size_t kFewestItems = 1000;
  if (items >= kFewestItems) malloc_trim(0);
}

}  // namespace stoker
