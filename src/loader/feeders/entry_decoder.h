#pragma once

#include "device/cpu/kernels.h"
#include "formats/entries.h"

namespace stoker {

/// One thread's means of decoding entries on the host. It takes no memory until it is used.
/// Everything throws `Malformed`, and what is returned is valid until the next call for the same.
class EntryDecoder {
 public:
  static uint64_t footprint() { return HostBuffer::cost(sizeof(Buffers)); }

  explicit EntryDecoder(Allowance& allowance) : memory_(allowance) {}

  /// The format that decodes the file's numbers as the column's; nothing if they need widening.
  static std::optional<ValueFormat> direct_format(const Entries& entries, const ColumnType& column);

  /// Writes the numbers that are not null, in the column's type, which any dictionary has too.
  void decode(const Entries& entries, const ColumnType& column, const uint8_t* dictionary,
              uint8_t* out);
  const uint8_t* numbers(const Entries& entries, const ColumnType& column,
                         const uint8_t* dictionary);
  /// Where strings are in their dictionary, in place of `numbers`.
  const uint32_t* indices(const Piece& piece);
  /// A definition level for each entry.
  const uint8_t* levels(const Piece& piece);
  /// Room for a piece of any numbers, which `decode` overwrites.
  uint8_t* spare() { return buffers().spare; }
  /// Has `kStringPieceBytes`, which any other call overwrites.
  uint8_t* string_room() {
    static_assert(sizeof(Buffers) >= kStringPieceBytes);
    return reinterpret_cast<uint8_t*>(&buffers());
  }

 private:
  struct Buffers {
    cpu::DecodeScratch scratch;
    uint8_t numbers[8 * kPieceRows];
    uint8_t spare[8 * kPieceRows + HostBuffer::kPadding];
    uint8_t levels[kPieceRows];
  };

  Buffers& buffers();
  void run(Piece piece, const uint8_t* dictionary, uint8_t* out);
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
