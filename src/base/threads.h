#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace stoker {

/// Cores that this process may use, given its affinity and its container's quota.
uint32_t usable_cores();

/// Runs `task(0..count)` on threads that end with the call. Rethrows the lowest index's exception.
void parallel_for(size_t count, const std::function<void(size_t)>& task);

/// Names the calling thread, and leaves asynchronous signals to the program's own threads.
void become_background_thread(const char* name);

}  // namespace stoker
