#pragma once

#include "base/portable.h"

// How a kernel's blocks tell things to each other, and to the host.
namespace stoker {

/// The type that CUDA's atomics take.
using AtomicWord = unsigned long long;

/// Returns what the word was.
STOKER_SHARED AtomicWord atomic_add(AtomicWord& word, AtomicWord value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&word, value);
#else
  return __atomic_fetch_add(&word, value, __ATOMIC_RELAXED);
#endif
}

STOKER_SHARED void atomic_max(AtomicWord& word, AtomicWord value) {
#ifdef __CUDA_ARCH__
  atomicMax(&word, value);
#else
  AtomicWord seen = __atomic_load_n(&word, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(&word, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
#endif
}

/// For a word in shared memory.
STOKER_SHARED void atomic_min(uint32_t& word, uint32_t value) {
#ifdef __CUDA_ARCH__
  atomicMin(&word, value);
#else
  if (value < word) word = value;
#endif
}

/// Other blocks see this thread's earlier writes before its later ones. The host needs nothing for
/// that, since it runs a kernel's blocks on one thread.
STOKER_SHARED void fence_device() {
#ifdef __CUDA_ARCH__
  __threadfence();
#endif
}

/// Sets a word of pinned memory to 1. A host that sees it sees this thread's earlier writes too.
STOKER_SHARED void tell_host(uint64_t& word) {
#ifdef __CUDA_ARCH__
  __threadfence_system();
  word = 1;
#else
  __atomic_store_n(&word, 1, __ATOMIC_RELEASE);
#endif
}

/// Sets one byte of a word of pinned memory to 1, to say that reads have finished. Having no
/// writes to show, it needs no fence.
STOKER_SHARED void tell_host_of_reads(uint64_t& word, uint32_t byte) {
#ifdef __CUDA_ARCH__
  reinterpret_cast<volatile uint8_t*>(&word)[byte] = 1;
#else
  __atomic_fetch_or(&word, uint64_t{1} << 8 * byte, __ATOMIC_RELEASE);
#endif
}

}  // namespace stoker
