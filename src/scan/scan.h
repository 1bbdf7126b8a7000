#pragma once

#include "dataset/selections/row_set.h"
#include "stoker/features.h"
#include "stoker/scan.h"

namespace stoker {

/// Is given a batch's tensors, in host memory that lasts for the call, and its first row's rank.
/// That rank is a multiple of 64.
using TakeBatch = std::function<void(std::span<const Tensor> tensors, uint64_t first_rank)>;

/// Reads these rows of the dataset's catalog once, in order. `take` runs on the calling thread.
/// Features that do not suit the columns are refused, even if there are no rows.
void scan(const Dataset& dataset, const RowSet& rows, const std::vector<Feature>& features,
          const ScanOptions& options, const TakeBatch& take);

}  // namespace stoker
