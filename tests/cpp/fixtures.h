#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "stoker/stoker.h"

namespace stoker::testing {

inline std::string fixture(const std::string& name) { return STOKER_FIXTURES "/" + name; }

/// Reads every column of the fixtures, with -1 for a null.
inline std::vector<Feature> all_features() {
  const Stack stack{{{"dictionary"}, {"plain"}, {"delta"}, {"split"}, {"narrow"}, {"flag"}},
                    {.fill = int64_t{-1}, .dtype = DType::kInt64}};
  return {RowIndex{}, stack, Column{"narrow", {.log1p = true}}, OneHot{"flag", 2}};
}

/// Checks a batch of `all_features()`, and appends its rows' numbers.
inline void check_batch(const Batch& batch, std::vector<int64_t>& rows) {
  const auto* index = static_cast<const int64_t*>(batch.tensors[0].data);
  const auto* values = static_cast<const int64_t*>(batch.tensors[1].data);
  for (int64_t i = 0; i < batch.tensors[0].shape[0]; ++i, values += 6) {
    const int64_t row = index[i];
    const int64_t expected = row % 7 == 3 ? -1 : row * row % 30'011;
    for (int column = 0; column < 5; ++column) ASSERT_EQ(values[column], expected) << row;
    ASSERT_EQ(values[5], row % 3 == 0 ? 1 : 0);
    rows.push_back(row);
  }
}

inline std::vector<int64_t> checked_rows(Iterator batches) {
  std::vector<int64_t> rows;
  while (const auto batch = batches.next()) check_batch(*batch, rows);
  return rows;
}

}  // namespace stoker::testing
