#pragma once

#include "formats/packed.h"

namespace stoker::cpu {

/// Starts bringing bytes into the second-level cache. Hardware prefetchers lose track of the many
/// short streams in a window, and never run ahead of scattered stores.
inline void prefetch(const void* first, size_t bytes) {
  for (size_t i = 0; i < bytes; i += 64)
    __builtin_prefetch(static_cast<const char*>(first) + i, 0, 2);
}

/// The widest stack that `stream_rows` takes.
constexpr uint32_t kMostWordColumns = 128;

/// The loops that compilers do not vectorise well by themselves, in plain C++. Another instruction
/// set overrides those that it does better.
struct PortableIsa {
  /// Unpacks `count` integers of 1 to 32 bits. May write up to `kOverrun` more.
  static void unpack(const uint8_t* bytes, uint32_t bit_offset, uint32_t width, uint32_t count,
                     uint32_t* out) {
    const uint64_t mask = (uint64_t{1} << width) - 1;
    for (uint32_t i = 0; i < count; ++i, bit_offset += width) {
      out[i] =
          static_cast<uint32_t>(load<uint64_t>(bytes + bit_offset / 8) >> (bit_offset % 8) & mask);
    }
  }

  /// May read 64 bytes of `dictionary` however few its entries.
  template <class T>
  static void look_up(const T* dictionary, uint32_t /*size*/, const uint32_t* indices,
                      uint32_t count, T* out) {
#pragma GCC unroll 8
    for (uint32_t i = 0; i < count; ++i) out[i] = dictionary[indices[i]];
  }

  /// Gives each row that is not null the next of `values`, of which it may read 8 too many.
  template <class T>
  static void spread(const T* values, const uint8_t* nulls, uint32_t rows, T* out) {
    for (size_t row = 0, next = 0; row < rows; next += 1 - nulls[row++]) out[row] = values[next];
  }

  /// Copies to memory that will not be read soon.
  static void stream(const uint8_t* from, size_t bytes, uint8_t* to) {
    std::memcpy(to, from, bytes);
  }

  template <class T>
  static void stream_picks(const T* from, const uint32_t* order, uint32_t count, T* out) {
    look_up(from, 0, order, count, out);
  }

  /// Streams rows of 4 or more columns of int32. There are a multiple of 16, and `out` is aligned
  /// to 64 bytes.
  template <class T>
  static void stream_rows(const uint32_t* const* columns, uint32_t width, uint32_t rows, T* out) {
    for (uint32_t row = 0; row < rows; ++row) {
      for (uint32_t c = 0; c < width; ++c) *out++ = static_cast<int32_t>(columns[c][row]);
    }
  }

  /// Makes what was streamed visible to other threads as ordinary writes are.
  static void finish_streaming() {}

  /// Writes `rows` rows of `count` columns, with `stride` items from one row to the next.
  template <class T>
  static void transpose(const T* const* columns, uint32_t count, uint32_t rows, T* out,
                        size_t stride) {
    for (uint32_t c = 0; c < count; ++c) {
      const T* column = columns[c];
#pragma GCC unroll 4
      for (uint32_t row = 0; row < rows; ++row) out[row * stride + c] = column[row];
    }
  }
};

/// Calls `action` with a zero of the unsigned type of `size` bytes.
template <class Action>
auto with_size(uint32_t size, Action&& action) {
  if (size == 4) return action(uint32_t{});
  if (size == 8) return action(uint64_t{});
  return size == 2 ? action(uint16_t{}) : action(uint8_t{});
}

}  // namespace stoker::cpu
