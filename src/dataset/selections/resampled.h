#pragma once

#include "base/packed_numbers.h"
#include "dataset/selections/selection.h"

namespace stoker {

/// Finding any place takes time in proportion to the number of classes.
constexpr uint64_t kMostResampledClasses = 1 << 16;

/// Rows in classes. Each class fills some of an epoch's places, which its rows share in
/// proportion to their weights.
struct Resampling {
  RowSet rows;
  /// For each row, its class.
  PackedNumbers classes;
  /// For each row; or none, if they are all 1. Their sum is below 2^63.
  PackedNumbers weights;
  /// For each class, its places. Each epoch rounds them up or down anew, to their rounded sum,
  /// which is below `Catalog::kMostRows`.
  std::vector<double> totals;

  uint64_t weight(uint64_t rank) const { return weights.empty() ? 1 : weights[rank]; }
  void transfer(Archive& archive) { archive(rows, classes, weights, totals); }
};

/// Each row comes the floor or the ceiling of its share, drawn anew each epoch. Rows with no share
/// are left out. A class that has places must have weight.
SelectionPtr select_resampled(Resampling resampling);

/// Reads what a resampled selection's `save` wrote.
SelectionPtr load_resampled(Archive& archive);

/// Rounds each share up or down so that they add up to `total`, which must be their rounded sum.
/// A share is about as likely to be rounded up as its remainder is large.
std::vector<uint64_t> apportion(const std::vector<double>& shares, uint64_t total, uint64_t key);

/// Scales 64 random bits to a number below `bound`.
inline uint64_t uniform_below(uint64_t random, uint64_t bound) {
  return static_cast<uint64_t>(__uint128_t{random} * bound >> 64);
}

/// Goes through some items, and chooses `wanted` of them, with all such choices equally likely.
struct Sampler {
  uint64_t items = 0;
  uint64_t wanted = 0;

  bool chooses_next(uint64_t random) {
    const bool chooses = uniform_below(random, items--) < wanted;
    wanted -= chooses ? 1 : 0;
    return chooses;
  }
};

}  // namespace stoker
