#pragma once

#include "loader/tables/dispatcher.h"

// The ragged tensors of a slab, which then has just one batch.
namespace stoker {

/// Follows the slab's last gather, and finds the tensors room of about their size. Throws
/// `RoomShortfall` and `OutOfMemoryError`.
void lay_out_lists(SlabWork& slab, const Program& program, const Layout& layout, const Share& share,
                   Device& device, BackendWorker& worker);

/// Adds the values and offsets of a `Ragged` that starts at `data`, and returns where the next
/// does.
uint8_t* describe_ragged(const TensorPlan& tensor, uint64_t rows, uint64_t items, uint8_t* data,
                         std::vector<Tensor>& tensors);

}  // namespace stoker
