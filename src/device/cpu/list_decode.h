#pragma once

#include "device/cpu/kernels.h"

namespace stoker::cpu {

struct DecodedLists {
  /// The whole rows' spans, as a piece that lies in the scratch.
  Piece spans;
  bool has_null_items = false;
  Fault fault{};
};

/// Writes a piece's items to a window's heap, and finds its rows.
DecodedLists decode_lists(const Piece& piece, const ListPiece& lists, const uint8_t* dictionary,
                          uint8_t* window, const NullItems& null_items, const Kernels& kernels,
                          Scratch& scratch);

}  // namespace stoker::cpu
