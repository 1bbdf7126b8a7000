#pragma once

#include "device/cpu/kernels.h"

namespace stoker::cpu {

struct DecodedLists {
  /// The whole rows' offsets and lengths, as a page slice that lies in the scratch.
  PageSlice offset_lengths;
  bool has_null_items = false;
  Fault fault{};
};

/// Writes a page slice's items to a window's child buffer, and finds its rows.
DecodedLists decode_lists(const PageSlice& slice, const ListSlice& lists, const uint8_t* dictionary,
                          uint8_t* window, const NullItems& null_items, const Kernels& kernels,
                          Scratch& scratch);

}  // namespace stoker::cpu
