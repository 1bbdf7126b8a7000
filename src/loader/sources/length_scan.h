#pragma once

#include <map>

#include "base/peaks.h"
#include "features/program.h"
#include "stoker/dataset.h"
#include "stoker/state.h"

namespace stoker {

/// How large a table's rows are at their largest, which footers do not say. Finding out means
/// reading them, so it is the last step before a `BudgetError`.
class LengthScan {
 public:
  /// Each of `segments` lies in one row group.
  LengthScan(const Dataset& dataset, const std::vector<Range>& segments,
             const std::vector<Input>& inputs);

  /// False for a table too large to wait for. Only its heaviest row groups were then read.
  bool is_whole() const { return is_whole_; }

  // The most that an input holds in some rows, in all.
  Extent in_any(const Input& input, uint64_t rows) const { return bound(input, rows, rows); }
  Extent in_window(const Input& input, uint64_t rows, uint32_t read_streams) const;
  /// With a shuffle, it holds for all but a vanishingly unlikely draw.
  Extent in_batch(const Input& input, uint64_t rows, const Geometry& geometry) const;

  /// One for each part of an `Extent`.
  using ColumnPeaks = std::array<Peaks, Extent::kParts.size()>;

 private:
  Extent bound(const Input& input, uint64_t rows, uint64_t spare) const;

  std::map<size_t, ColumnPeaks> columns_;
  /// The rows in the shortest segment, in the shortest two, and so on.
  std::vector<uint64_t> shortest_;
  bool is_whole_ = true;
  /// Whether rows that follow each other in an epoch may lie anywhere, and how often one may come.
  bool is_scattered_;
  uint64_t most_copies_;
};

}  // namespace stoker
