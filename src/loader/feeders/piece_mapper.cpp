#include "loader/feeders/piece_mapper.h"

namespace stoker {

Piece PieceMapper::map(const Entries& entries) {
  Piece piece = entries.piece;
  if (!input_.type.is_string && !input_.ids && piece.count > 0) {
    if (const std::optional<ValueFormat> format =
            EntryDecoder::direct_format(entries, input_.type)) {
      piece.format = *format;
      return piece;
    }
  }
  piece.format = plain_format(input_.dtype);
  if (piece.count == 0 || piece.coding == Coding::kDictionary) return piece;
  if (sink_makes_ids_) return leave_ids_to_sink(entries);
  piece.values = {make_numbers(entries), nullptr, piece.count * piece.format.size};
  piece.coding = Coding::kPlain;
  return piece;
}

std::optional<Piece> PieceMapper::map_unread(const Entries& entries) {
  const bool goes_untouched = !input_.type.is_string &&
                              EntryDecoder::direct_format(entries, input_.type) &&
                              (!input_.ids || sink_makes_ids_);
  if (!goes_untouched && entries.piece.coding != Coding::kDictionary) return std::nullopt;
  return map(entries);
}

Piece PieceMapper::leave_ids_to_sink(const Entries& entries) {
  Piece piece = entries.piece;
  piece.id_size = static_cast<uint8_t>(size_of(input_.dtype));
  piece.integers = input_.type.item_dtype();
  if (entries.strings != nullptr) {
    uint8_t* const packed = decoder_.string_room();
    piece.values = {packed, nullptr, input_.ids.pack(*entries.strings, piece.count, packed)};
    piece.coding = Coding::kStrings;
  } else if (const auto format = EntryDecoder::direct_format(entries, input_.type)) {
    piece.format = *format;
  } else {
    piece.format = plain_format(piece.integers);
    piece.values = {decoder_.numbers(entries, input_.type, nullptr), nullptr,
                    piece.count * piece.format.size};
    piece.coding = Coding::kPlain;
  }
  return piece;
}

const uint8_t* PieceMapper::make_numbers(const Entries& entries) {
  const uint32_t count = entries.piece.count;
  uint8_t* const out = decoder_.spare();
  if (entries.strings == nullptr) {
    const uint8_t* const numbers = decoder_.numbers(entries, input_.type, nullptr);
    if (!input_.ids) return numbers;
    input_.ids.map(input_.type.item_dtype(), numbers, count, out);
    return out;
  }
  const uint32_t size = size_of(input_.dtype);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t length = entries.strings->next();
    store_sized(out + i * size, size,
                input_.ids ? input_.ids.of_current(*entries.strings, length) : length);
  }
  return out;
}

}  // namespace stoker
