#include "loader/feeders/entry_decoder.h"

#include <algorithm>

#include "kernels/piece_values.h"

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

std::optional<ValueFormat> EntryDecoder::direct_format(const Entries& entries,
                                                       const ColumnType& column) {
  const ColumnType& stored = entries.stored->type;
  ValueFormat format = entries.piece.format;
  format.result = column.item_dtype();
  const bool converts =
      format.conversion != Conversion::kTruncate && column.reading != Reading::kOwn;
  const bool is_as_stored = stored.dtype == column.dtype &&
                            (stored.item == column.item || unit_factor(stored, column) == 1);
  return converts || is_as_stored ? std::optional(format) : std::nullopt;
}

EntryDecoder::Buffers& EntryDecoder::buffers() {
  memory_.reserve(sizeof(Buffers));
  return *reinterpret_cast<Buffers*>(memory_.data());
}

void EntryDecoder::run(Piece piece, const uint8_t* dictionary, uint8_t* out) {
  piece.rows = piece.count;
  const Fault fault =
      kernels_.decode({piece, dictionary, out, nullptr, nullptr}, buffers().scratch);
  if (fault.kind != FaultKind::kNone) throw Malformed(explain(fault.kind, {}));
}

void EntryDecoder::decode(const Entries& entries, const ColumnType& column,
                          const uint8_t* dictionary, uint8_t* out) {
  Piece piece = entries.piece;
  if (piece.count == 0) return;
  const std::optional<ValueFormat> format = piece.coding == Coding::kDictionary
                                                ? plain_format(column.item_dtype())
                                                : direct_format(entries, column);
  if (format) {
    piece.format = *format;
    return run(piece, dictionary, out);
  }
  piece.format.result = entries.stored->type.item_dtype();
  run(piece, nullptr, spare());
  widen(entries.stored->type, column, spare(), piece.count, out);
}

const uint8_t* EntryDecoder::numbers(const Entries& entries, const ColumnType& column,
                                     const uint8_t* dictionary) {
  decode(entries, column, dictionary, buffers().numbers);
  return buffers().numbers;
}

void EntryDecoder::unpack(const Encoded& encoded, uint32_t count, uint8_t size, uint8_t* out) {
  Piece piece;
  piece.values = encoded;
  piece.format = {.file_size = size, .size = size};
  piece.count = count;
  piece.coding = Coding::kPacked;
  run(piece, nullptr, out);
}

const uint32_t* EntryDecoder::indices(const Piece& piece) {
  unpack(piece.values, piece.count, sizeof(uint32_t), buffers().numbers);
  const auto* const found = reinterpret_cast<const uint32_t*>(buffers().numbers);
  if (std::any_of(found, found + piece.count,
                  [&](uint32_t index) { return index >= piece.dictionary_size; })) {
    throw Malformed(explain(FaultKind::kDictionaryIndex, {}));
  }
  return found;
}

const uint8_t* EntryDecoder::levels(const Piece& piece) {
  uint8_t* const out = buffers().levels;
  if (piece.count == piece.rows) {
    std::memset(out, piece.defined_level, piece.rows);
  } else {
    unpack(piece.levels, piece.rows, 1, out);
  }
  return out;
}

}  // namespace stoker
