#pragma once

#include "backend/fault.h"
#include "formats/packed.h"

// From a piece's bytes to the bits of its column's type, one value at a time.
namespace stoker {

STOKER_SHARED double to_double(__uint128_t value) {
  return static_cast<double>(static_cast<uint64_t>(value >> 64)) * 0x1p64 +
         static_cast<double>(static_cast<uint64_t>(value));
}

STOKER_SHARED uint64_t from_decimal(const ValueFormat& format, __int128 unscaled) {
  constexpr uint32_t kLargestPower = 38;
  const __uint128_t size = unscaled < 0 ? 0 - static_cast<__uint128_t>(unscaled) : unscaled;
  double value = to_double(size) / format.divisor;
  // Beyond a double's exact range, dividing as integers first keeps whole numbers whole.
  if (size >> 53 != 0 && format.scale <= kLargestPower) {
    __uint128_t power = 1;
    for (uint32_t i = 0; i < format.scale; ++i) power *= 10;
    const __uint128_t whole = size / power;
    value = to_double(whole) + to_double(size - whole * power) / format.divisor;
  }
  return reinterpret_bits<uint64_t>(unscaled < 0 ? -value : value);
}

STOKER_SHARED uint64_t from_big_endian_decimal(const ValueFormat& format, const uint8_t* first,
                                               uint32_t stride) {
  __int128 unscaled = *first < 128 ? 0 : -1;
  double unread = 1;  // Bytes that would overflow are below a double's precision.
  for (uint32_t i = 0; i < format.file_size; ++i) {
    if (unscaled >> 119 == 0 || unscaled >> 119 == -1) {
      unscaled = unscaled * 256 + first[size_t{i} * stride];
    } else {
      unread *= 256;
    }
  }
  return reinterpret_bits<uint64_t>(reinterpret_bits<double>(from_decimal(format, unscaled)) *
                                    unread);
}

STOKER_SHARED uint64_t from_integer(const ValueFormat& format, uint64_t bits) {
  if (format.conversion == Conversion::kTruncate) return bits;
  return from_decimal(
      format, format.file_size == 4 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits));
}

STOKER_SHARED uint64_t little_endian(const uint8_t* first, uint32_t stride, uint32_t size) {
  uint64_t bits = 0;
  for (uint32_t i = 0; i < size; ++i) bits |= uint64_t{first[size_t{i} * stride]} << (8 * i);
  return bits;
}

/// Converts the value whose bytes start at `first` and lie `stride` apart.
STOKER_SHARED uint64_t from_bytes(const ValueFormat& format, const uint8_t* first, uint32_t stride,
                                  FaultKind& fault) {
  if (format.conversion == Conversion::kBigEndianDecimal) {
    return from_big_endian_decimal(format, first, stride);
  }
  if (format.conversion == Conversion::kInt96) {
    constexpr int64_t kJulianDayOf1970 = 2'440'588;
    constexpr int64_t kNanosecondsInDay = 86'400'000'000'000;
    const auto day = static_cast<int32_t>(little_endian(first + size_t{8} * stride, stride, 4));
    const __int128 time = __int128{day - kJulianDayOf1970} * kNanosecondsInDay +
                          static_cast<int64_t>(little_endian(first, stride, 8));
    if (time < INT64_MIN || time > INT64_MAX) fault = FaultKind::kTimestampRange;
    return static_cast<uint64_t>(time);
  }
  return from_integer(format, little_endian(first, stride, format.file_size));
}

STOKER_SHARED uint64_t look_up(const Piece& piece, const uint8_t* dictionary, uint64_t entry,
                               FaultKind& fault) {
  const uint32_t size = piece.format.size;
  if (entry < piece.dictionary_size) return load_sized(dictionary + entry * size, size);
  fault = FaultKind::kDictionaryIndex;
  return 0;
}

/// Value number `index`, nulls not counted, for any coding but `kDelta`.
STOKER_SHARED uint64_t value_at(const Piece& piece, const uint8_t* dictionary, uint32_t index,
                                FaultKind& fault) {
  const ValueFormat& format = piece.format;
  switch (piece.coding) {
    case Coding::kPlain: {
      const uint8_t* first = piece.values.bytes + size_t{index} * format.file_size;
      if (format.conversion == Conversion::kTruncate) return load_sized(first, format.file_size);
      return from_bytes(format, first, 1, fault);
    }
    case Coding::kSplit:
      return from_bytes(format, piece.values.bytes + index, piece.count, fault);
    case Coding::kDictionary:
      return look_up(piece, dictionary, unpack_at(piece.values, index), fault);
    case Coding::kPacked:
      return unpack_at(piece.values, index);
    default:
      return piece.first_row + index;
  }
}

}  // namespace stoker
