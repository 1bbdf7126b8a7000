#include "loader/feeders/slice_decoder.h"

#include <algorithm>

#include "kernels/slice_values.h"

namespace stoker {
namespace {

uint64_t widened(Number number, const ColumnType& wanted) {
  const DType to = wanted.item_dtype();
  if (!is_float(to)) {
    if (std::isnan(number.real)) return kIntegerNan;
    return fits(number, to) ? static_cast<uint64_t>(number.integer) : kUnfit;
  }
  if (number.is_real) return round_to(to, number.real);
  const uint64_t bits = from_whole_number(DType::kFloat64, number.integer);
  const bool is_exact = static_cast<__int128>(reinterpret_bits<double>(bits)) == number.integer;
  return is_exact || wanted.reading == Reading::kRounded ? bits : kUnfit;
}

void widen(const ColumnType& stored, const ColumnType& wanted, const uint8_t* numbers,
           uint64_t count, uint8_t* out) {
  const DType from = stored.item_dtype();
  const uint32_t size = size_of(wanted.item_dtype());
  const int64_t factor = unit_factor(stored, wanted);
  for (uint64_t i = 0; i < count; ++i) {
    Number number = number_from(from, load_sized(numbers + i * size_of(from), size_of(from)));
    number.integer *= factor;
    store_sized(out + i * size, size, widened(number, wanted));
  }
}

}  // namespace

std::optional<ValueFormat> SliceDecoder::direct_format(const LevelsAndValues& data,
                                                       const ColumnType& column) {
  const ColumnType& stored = data.stored->type;
  ValueFormat format = data.slice.format;
  format.result = column.item_dtype();
  const bool converts =
      format.conversion != Conversion::kTruncate && column.reading != Reading::kOwn;
  const bool is_as_stored = stored.dtype == column.dtype &&
                            (stored.item == column.item || unit_factor(stored, column) == 1);
  return converts || is_as_stored ? std::optional(format) : std::nullopt;
}

SliceDecoder::Buffers& SliceDecoder::buffers() {
  memory_.reserve(sizeof(Buffers));
  return *reinterpret_cast<Buffers*>(memory_.data());
}

void SliceDecoder::run(PageSlice slice, const uint8_t* dictionary, uint8_t* out) {
  slice.rows = slice.count;
  const Fault fault =
      kernels_.decode({slice, dictionary, out, nullptr, nullptr}, buffers().scratch);
  if (fault.kind != FaultKind::kNone) throw Malformed(explain(fault.kind, {}));
}

void SliceDecoder::decode(const LevelsAndValues& data, const ColumnType& column,
                          const uint8_t* dictionary, uint8_t* out) {
  PageSlice slice = data.slice;
  if (slice.count == 0) return;
  const std::optional<ValueFormat> format = slice.coding == Coding::kDictionary
                                                ? plain_format(column.item_dtype())
                                                : direct_format(data, column);
  if (format) {
    slice.format = *format;
    return run(slice, dictionary, out);
  }
  slice.format.result = data.stored->type.item_dtype();
  run(slice, nullptr, spare());
  widen(data.stored->type, column, spare(), slice.count, out);
}

const uint8_t* SliceDecoder::numbers(const LevelsAndValues& data, const ColumnType& column,
                                     const uint8_t* dictionary) {
  decode(data, column, dictionary, buffers().numbers);
  return buffers().numbers;
}

void SliceDecoder::unpack(const Encoded& encoded, uint32_t count, uint8_t size, uint8_t* out) {
  PageSlice slice;
  slice.values = encoded;
  slice.format = {.file_size = size, .size = size};
  slice.count = count;
  slice.coding = Coding::kPacked;
  run(slice, nullptr, out);
}

const uint8_t* SliceDecoder::as_plain(PageSlice slice) {
  slice.format = {.file_size = slice.format.file_size, .size = slice.format.file_size};
  run(slice, nullptr, buffers().numbers);
  return buffers().numbers;
}

const uint32_t* SliceDecoder::unchecked_indices(const PageSlice& slice) {
  unpack(slice.values, slice.count, sizeof(uint32_t), buffers().numbers);
  return reinterpret_cast<const uint32_t*>(buffers().numbers);
}

const uint32_t* SliceDecoder::indices(const PageSlice& slice) {
  const uint32_t* const found = unchecked_indices(slice);
  if (std::any_of(found, found + slice.count,
                  [&](uint32_t index) { return index >= slice.dictionary_size; })) {
    throw Malformed(explain(FaultKind::kDictionaryIndex, {}));
  }
  return found;
}

const uint8_t* SliceDecoder::levels(const PageSlice& slice) {
  uint8_t* const out = buffers().levels;
  if (slice.count == slice.rows) {
    std::memset(out, slice.defined_level, slice.rows);
  } else {
    unpack(slice.levels, slice.rows, 1, out);
  }
  return out;
}

}  // namespace stoker
