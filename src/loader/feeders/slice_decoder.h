#pragma once

#include "device/cpu/kernels.h"
#include "formats/levels_and_values.h"

namespace stoker {

/// One thread's means of decoding page slices on the host. It takes no memory until it is used.
/// Everything throws `Malformed`, and what is returned is valid until the next call for the same.
class SliceDecoder {
 public:
  static uint64_t memory_bytes() { return HostBuffer::cost(sizeof(Buffers)); }

  explicit SliceDecoder(MemoryLimit& memory_limit) : memory_(memory_limit) {}

  /// The format that decodes the file's numbers as the column's; nothing if they need widening.
  static std::optional<ValueFormat> direct_format(const LevelsAndValues& data,
                                                  const ColumnType& column);

  /// Writes the numbers that are not null, in the column's type, which any dictionary has too.
  void decode(const LevelsAndValues& data, const ColumnType& column, const uint8_t* dictionary,
              uint8_t* out);
  const uint8_t* numbers(const LevelsAndValues& data, const ColumnType& column,
                         const uint8_t* dictionary);
  /// Where strings are in their dictionary, in place of `numbers`.
  const uint32_t* indices(const PageSlice& slice);
  const uint32_t* unchecked_indices(const PageSlice& slice);
  /// Values that are packed or are differences, as a plain page has them, in place of `numbers`.
  const uint8_t* as_plain(PageSlice slice);
  /// A definition level for each entry.
  const uint8_t* levels(const PageSlice& slice);
  /// Memory for a page slice of any numbers, which `decode` overwrites.
  uint8_t* spare() { return buffers().spare; }
  /// Has `kStringSliceBytes`, which any other call overwrites.
  uint8_t* string_memory() {
    static_assert(sizeof(Buffers) >= kStringSliceBytes);
    return reinterpret_cast<uint8_t*>(&buffers());
  }

 private:
  struct Buffers {
    cpu::DecodeScratch scratch;
    uint8_t numbers[8 * kSliceRows];
    uint8_t spare[8 * kSliceRows + HostBuffer::kPadding];
    uint8_t levels[kSliceRows];
  };

  Buffers& buffers();
  void run(PageSlice slice, const uint8_t* dictionary, uint8_t* out);
  void unpack(const Encoded& encoded, uint32_t count, uint8_t size, uint8_t* out);

  cpu::Kernels kernels_ = cpu::choose_kernels();
  HostBuffer memory_;
};

/// That of numbers which are already in their type.
inline ValueFormat plain_format(DType type) {
  const auto size = static_cast<uint8_t>(size_of(type));
  return {.file_size = size, .size = size};
}

}  // namespace stoker
