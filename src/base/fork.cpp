#include "base/fork.h"

#include <pthread.h>

namespace stoker {
namespace {

std::atomic<uint32_t> generation = 0;

[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++generation; });

}  // namespace

uint32_t fork_generation() { return generation.load(std::memory_order_relaxed); }

}  // namespace stoker
