#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/random.h"
#include "base/ranges.h"
#include "dataset/selections/selection.h"
#include "stoker/sampling.h"

namespace stoker {

std::pair<Dataset, Dataset> split_contiguous(const Dataset& dataset, double fraction,
                                             uint64_t seed) {
  if (!(fraction >= 0 && fraction <= 1)) {
    throw std::invalid_argument("the fraction must be between 0 and 1");
  }
  // Each stratum gives its share as one run at a random place. More strata would mix better, but
  // every cut costs a seek.
  constexpr uint64_t kFewestStrata = 64;
  constexpr uint64_t kLongestStratum = 1 << 20;
  const RowSet& rows = dataset.selection()->rows();
  const RangeSequence all({{0, rows.size()}});
  const uint64_t total = all.size();
  const auto chosen = static_cast<uint64_t>(std::llround(fraction * static_cast<double>(total)));
  const uint64_t strata = std::max(std::clamp<uint64_t>(total / 16, 1, kFewestStrata),
                                   divide_up(total, kLongestStratum));
  std::vector<Range> first;
  std::vector<Range> second;
  for (uint64_t i = 0; i < strata && total > 0; ++i) {
    const uint64_t begin = proportion(total, i, strata);
    const uint64_t end = proportion(total, i + 1, strata);
    const uint64_t share = proportion(chosen, end, total) - proportion(chosen, begin, total);
    const uint64_t start = begin + random_at(random_at(seed, 0), i) % (end - begin);
    const uint64_t stop = std::min(start + share, end);
    const uint64_t wrapped = begin + (start + share - stop);
    all.select({begin, wrapped}, first);
    all.select({wrapped, start}, second);
    all.select({start, stop}, first);
    all.select({stop, end}, second);
  }
  return {dataset.with(select_set(rows.at(first))), dataset.with(select_set(rows.at(second)))};
}

}  // namespace stoker
