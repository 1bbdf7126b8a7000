#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

// Marks steps that the CPU back end and the CUDA kernels share.
#ifdef __CUDACC__
#define STOKER_SHARED __host__ __device__ __forceinline__
#else
#define STOKER_SHARED inline __attribute__((always_inline))
#endif

namespace stoker {

static_assert(std::endian::native == std::endian::little);

/// Host addresses may have any alignment; device addresses must be aligned to `T`.
template <class T>
STOKER_SHARED T load(const void* from) {
#ifdef __CUDA_ARCH__
  return *static_cast<const T*>(from);
#else
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
#endif
}

template <class T>
STOKER_SHARED void store(void* to, T value) {
#ifdef __CUDA_ARCH__
  *static_cast<T*>(to) = value;
#else
  std::memcpy(to, &value, sizeof value);
#endif
}

/// Reads an unsigned integer of 1, 2, 4 or 8 bytes.
STOKER_SHARED uint64_t load_sized(const uint8_t* from, uint32_t size) {
  if (size == 4) return load<uint32_t>(from);
  if (size == 8) return load<uint64_t>(from);
  return size == 2 ? load<uint16_t>(from) : *from;
}

STOKER_SHARED void store_sized(uint8_t* to, uint32_t size, uint64_t bits) {
  if (size == 4) {
    store(to, static_cast<uint32_t>(bits));
  } else if (size == 8) {
    store(to, bits);
  } else if (size == 2) {
    store(to, static_cast<uint16_t>(bits));
  } else {
    *to = static_cast<uint8_t>(bits);
  }
}

template <class To, class From>
STOKER_SHARED To reinterpret_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// For bits that are not all zero.
STOKER_SHARED uint32_t count_trailing_zeros(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(bits) - 1;
#else
  return std::countr_zero(bits);
#endif
}

STOKER_SHARED uint32_t count_ones(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return std::popcount(bits);
#endif
}

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;

constexpr uint64_t divide_up(uint64_t value, uint64_t by) {
  return value / by + (value % by != 0 ? 1 : 0);
}
constexpr uint64_t round_up(uint64_t value, uint64_t to) { return divide_up(value, to) * to; }

}  // namespace stoker
