#pragma once

#include "features/fault.h"
#include "formats/packed.h"

// From a page slice's bytes to the bits of its column's type, one value at a time.
namespace stoker {

/// Rounds once: bits that are shifted out leave a trace in the last.
STOKER_SHARED double to_double(__uint128_t value) {
  double scale = 1;
  for (; value >> 64 != 0; scale *= 256) value = value >> 8 | ((value & 255) != 0 ? 1 : 0);
  return static_cast<double>(static_cast<uint64_t>(value)) * scale;
}

STOKER_SHARED __uint128_t magnitude(__int128 value) {
  return value < 0 ? 0 - static_cast<__uint128_t>(value) : value;
}

/// As int64, uint64 or float64. Only the last may round it.
STOKER_SHARED uint64_t from_whole_number(DType result, __int128 value) {
  if (result == DType::kFloat64) {
    const double size = to_double(magnitude(value));
    return reinterpret_bits<uint64_t>(value < 0 ? -size : size);
  }
  const bool fits =
      result == DType::kUInt64 ? value >> 64 == 0 : value == static_cast<int64_t>(value);
  return fits ? static_cast<uint64_t>(value) : kUnfit;
}

STOKER_SHARED uint64_t from_decimal(const ValueFormat& format, __int128 unscaled) {
  constexpr uint32_t kLargestPower = 38;
  if (format.scale == 0 || unscaled == 0) return from_whole_number(format.result, unscaled);
  const bool is_real = format.result == DType::kFloat64;
  __uint128_t whole = 0;
  __uint128_t rest = magnitude(unscaled);
  // Beyond a double's exact range, dividing as integers first keeps whole numbers whole.
  if ((!is_real || rest >> 53 != 0) && format.scale <= kLargestPower) {
    __uint128_t power = 1;
    for (uint32_t i = 0; i < format.scale; ++i) power *= 10;
    whole = rest / power;
    rest -= whole * power;
  }
  if (!is_real)
    return rest != 0 ? kUnfit : from_whole_number(format.result, unscaled < 0 ? -whole : whole);
  const double value = to_double(whole) + to_double(rest) / format.divisor;
  return reinterpret_bits<uint64_t>(unscaled < 0 ? -value : value);
}

/// For a big-endian decimal that 128 bits cannot hold, and a `result` that is an integer.
STOKER_SHARED uint64_t integer_from_wide_decimal(const ValueFormat& format, const uint8_t* first,
                                                 uint32_t stride) {
  constexpr uint32_t kWords = 8;
  const uint32_t sign = *first < 128 ? 0 : 255;
  uint32_t words[kWords] = {};  // Its magnitude, least significant first.
  for (uint32_t i = 0; i < format.file_size; ++i) {
    uint64_t carry =
        (first[size_t{i} * stride] ^ sign) + (i + 1 == format.file_size ? sign & 1 : 0);
    for (uint32_t& word : words) {
      carry += uint64_t{word} << 8;
      word = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
  }
  uint64_t lost = 0;
  for (uint32_t i = 0; i < format.scale && lost == 0; ++i) {
    for (uint32_t k = kWords; k-- > 0;) {
      lost = lost << 32 | words[k];
      words[k] = static_cast<uint32_t>(lost / 10);
      lost %= 10;
    }
  }
  for (uint32_t k = 2; k < kWords; ++k) lost |= words[k];
  const __int128 whole = uint64_t{words[1]} << 32 | words[0];
  return lost != 0 ? kUnfit : from_whole_number(format.result, sign != 0 ? -whole : whole);
}

STOKER_SHARED uint64_t from_big_endian_decimal(const ValueFormat& format, const uint8_t* first,
                                               uint32_t stride) {
  const uint8_t sign = *first < 128 ? 0 : 255;
  uint32_t next = 0;
  while (format.file_size - next > 16 && first[size_t{next} * stride] == sign &&
         (first[size_t{next + 1} * stride] ^ sign) < 128) {
    ++next;
  }
  const bool is_wide = format.file_size - next > 16;
  if (is_wide && format.result != DType::kFloat64)
    return integer_from_wide_decimal(format, first, stride);
  __uint128_t unscaled = sign != 0 ? ~__uint128_t{0} : 0;
  for (const uint32_t end = is_wide ? next + 16 : format.file_size; next < end; ++next)
    unscaled = unscaled << 8 | first[size_t{next} * stride];
  uint64_t bits = from_decimal(format, static_cast<__int128>(unscaled));
  // The bytes that are left are below a double's precision.
  for (; next < format.file_size; ++next)
    bits = reinterpret_bits<uint64_t>(reinterpret_bits<double>(bits) * 256);
  return bits;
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
STOKER_SHARED uint64_t from_bytes(const ValueFormat& format, const uint8_t* first,
                                  uint32_t stride) {
  if (format.conversion == Conversion::kBigEndianDecimal) {
    return from_big_endian_decimal(format, first, stride);
  }
  if (format.conversion == Conversion::kInt96) {
    constexpr int64_t kJulianDayOf1970 = 2'440'588;
    constexpr int64_t kNanosecondsInDay = 86'400'000'000'000;
    const auto day = static_cast<int32_t>(little_endian(first + size_t{8} * stride, stride, 4));
    const __int128 time = __int128{day - kJulianDayOf1970} * kNanosecondsInDay +
                          static_cast<int64_t>(little_endian(first, stride, 8));
    return from_whole_number(format.result, time);
  }
  return from_integer(format, little_endian(first, stride, format.file_size));
}

STOKER_SHARED uint64_t look_up(const PageSlice& slice, const uint8_t* dictionary, uint64_t entry,
                               FaultKind& fault) {
  const uint32_t size = slice.format.size;
  if (entry < slice.dictionary_size) return load_sized(dictionary + entry * size, size);
  fault = FaultKind::kDictionaryIndex;
  return 0;
}

/// Value number `index`, nulls not counted, for any coding but `kDelta`.
STOKER_SHARED uint64_t value_at(const PageSlice& slice, const uint8_t* dictionary, uint32_t index,
                                FaultKind& fault) {
  const ValueFormat& format = slice.format;
  switch (slice.coding) {
    case Coding::kPlain: {
      const uint8_t* first = slice.values.bytes + size_t{index} * format.file_size;
      if (format.conversion == Conversion::kTruncate) return load_sized(first, format.file_size);
      return from_bytes(format, first, 1);
    }
    case Coding::kSplit:
      return from_bytes(format, slice.values.bytes + index, slice.count);
    case Coding::kDictionary:
      return look_up(slice, dictionary, unpack_at(slice.values, index), fault);
    case Coding::kPacked:
      return unpack_at(slice.values, index);
    default:
      return slice.first_row + index;
  }
}

}  // namespace stoker
