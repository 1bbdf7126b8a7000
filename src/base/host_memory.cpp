#include "base/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "base/portable.h"
#include "base/text.h"
#include "stoker/error.h"

namespace stoker {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr uint64_t kSmallestMapping = UINT64_MAX;  // The sanitizer guards only the heap.
#else
constexpr uint64_t kSmallestMapping = 16 * kKiB;
#endif

uint8_t* allocate_aligned(uint64_t bytes, uint64_t alignment) {
  void* data = nullptr;
  if (bytes < kSmallestMapping) {
    data = std::aligned_alloc(alignment, round_up(bytes, alignment));
  } else {
    data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) data = nullptr;
    if (data != nullptr && bytes >= 2 * kMiB) madvise(data, bytes, MADV_HUGEPAGE);
  }
  if (data == nullptr) {
    throw OutOfMemoryError(concat("the system refused ", format_bytes(bytes), " of memory"));
  }
  return static_cast<uint8_t*>(data);
}

/// A wide table has tens of thousands of small buffers, and aligning one leaves a gap before it.
uint8_t* allocate_buffer(uint64_t bytes) {
  return allocate_aligned(bytes, bytes <= 4 * kKiB ? alignof(std::max_align_t) : 256);
}

}  // namespace

uint8_t* allocate_host(uint64_t bytes) { return allocate_aligned(bytes, 256); }

void free_host(uint8_t* data, uint64_t bytes) noexcept {
  if (bytes < kSmallestMapping) {
    std::free(data);
  } else {
    munmap(data, bytes);
  }
}

uint64_t HostBuffer::cost(uint64_t size) {
  const uint64_t padded = size + kPadding;
  return round_up(padded, padded <= 4 * kKiB ? 256 : 4 * kKiB);
}

void HostBuffer::reserve(uint64_t size) {
  if (holds(size)) return;
  charge_.set(cost(size));
  free_host(std::exchange(data_, nullptr), std::exchange(allocated_, 0));
  data_ = allocate_buffer(cost(size));
  allocated_ = cost(size);
}

void HostBuffer::grow(uint64_t size, uint64_t kept) {
  const uint64_t bytes = cost(std::max(size, allocated_ + allocated_ / 2));
  charge_.set(bytes + (kept > 0 ? allocated_ : 0));
  if (kept == 0) free_host(std::exchange(data_, nullptr), std::exchange(allocated_, 0));
  uint8_t* const larger = allocate_buffer(bytes);
  std::copy_n(data_, kept, larger);
  free_host(std::exchange(data_, larger), std::exchange(allocated_, bytes));
  charge_.set(bytes);
}

}  // namespace stoker
