#include "base/peaks.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

namespace stoker {
namespace {

constexpr size_t kKept = 256;

}  // namespace

void Peaks::Scale::offer(uint64_t sum) {
  if (sum <= floor) return;
  largest.push_back(sum);
  if (largest.size() == 2 * kKept) prune();
}

void Peaks::Scale::prune() {
  if (largest.size() <= kKept) return;
  std::ranges::nth_element(largest, largest.begin() + kKept, std::greater{});
  floor = std::max(floor, largest[kKept]);
  largest.resize(kKept);
}

uint64_t Peaks::Scale::sum_of_largest(uint64_t blocks) const {
  Scale kept = *this;
  kept.prune();  // What is left then does not depend on when it was last pruned.
  std::vector<uint64_t>& sums = kept.largest;
  const uint64_t known = std::min<uint64_t>(blocks, sums.size());
  std::ranges::nth_element(sums, sums.begin() + known, std::greater{});
  return std::accumulate(
      sums.begin(), sums.begin() + known, (blocks - known) * kept.floor,
      [&](uint64_t all, uint64_t sum) { return all + std::max(sum, kept.floor); });
}

void Peaks::add(uint64_t size) {
  total_ += size;
  uint64_t index = since_cut_++;
  for (Scale& scale : scales_) {
    scale.offer(size);
    if (index % 2 == 0) {
      scale.waiting = size;
      return;
    }
    size += std::exchange(scale.waiting, 0);
    index /= 2;
  }
}

void Peaks::cut() {
  uint64_t open = 0;
  for (Scale& scale : scales_) {
    scale.offer(open);
    open += std::exchange(scale.waiting, 0);
  }
  since_cut_ = 0;
}

void Peaks::merge(const Peaks& other) {
  total_ += other.total_;
  for (size_t i = 0; i < scales_.size(); ++i) {
    scales_[i].floor = std::max(scales_[i].floor, other.scales_[i].floor);
    for (const uint64_t sum : other.scales_[i].largest) scales_[i].offer(sum);
  }
}

uint64_t Peaks::bound(uint64_t count, uint64_t spare) const {
  uint64_t least = total_;
  for (size_t i = 0; i < scales_.size(); ++i)
    least = std::min(least, scales_[i].sum_of_largest(std::min(count, (count >> i) + spare)));
  return least;
}

}  // namespace stoker
