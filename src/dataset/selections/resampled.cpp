#include "dataset/selections/resampled.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/catalog.h"

namespace stoker {
namespace {

/// A number of copies, of which `remainder` counts in parts of a class's weight.
struct Share {
  uint64_t whole;
  uint64_t remainder;
};

uint64_t rounded_sum(const std::vector<double>& totals) {
  // The whole parts are added apart, so that many large totals lose no row.
  uint64_t wholes = 0;
  double remainders = 0;
  for (const double total : totals) {
    wholes += static_cast<uint64_t>(total);
    remainders += total - std::floor(total);
  }
  return wholes + static_cast<uint64_t>(std::llround(remainders));
}

/// Only the rows whose ranks are set in `mask`.
Resampling keep(const Resampling& all, std::span<const uint64_t> mask) {
  Resampling left{all.rows.where(mask), {}, {}, all.totals};
  for (uint64_t rank = 0; rank < all.rows.size(); ++rank) {
    if (rank % (1 << 20) == 0) WaitScope::poll();
    if (!has_bit(mask, rank)) continue;
    left.classes.push_back(all.classes[rank]);
    if (!all.weights.empty()) left.weights.push_back(all.weights[rank]);
  }
  return left;
}

/// The rows lie in blocks. A class's total is divided between the two halves of the blocks, then
/// between their halves, and at last among a block's rows. Each division rounds at random so that
/// every part gets its share on average. Any block's copies can thus be found without the others'.
/// They make a sorted list, and an epoch is that list dealt into passes.
class ResampledSelection final : public Selection {
 public:
  explicit ResampledSelection(Resampling resampling)
      : resampling_(std::move(resampling)),
        classes_(resampling_.totals.size()),
        block_rows_(std::max<uint64_t>(4096, 8 * classes_)),
        blocks_(divide_up(resampling_.rows.size(), block_rows_)) {
    rows_ = resampling_.rows;
    size_ = rounded_sum(resampling_.totals);
    std::vector<uint64_t> sums(classes_);
    std::vector<uint64_t> heaviest(classes_);
    weights_before_ = sums;
    for (uint64_t block = 0; block < blocks_; ++block) {
      const Range ranks = ranks_of(block);
      for (uint64_t rank = ranks.begin; rank < ranks.end; ++rank) {
        const uint64_t which = resampling_.classes[rank];
        sums[which] += resampling_.weight(rank);
        heaviest[which] = std::max(heaviest[which], resampling_.weight(rank));
      }
      weights_before_.insert(weights_before_.end(), sums.begin(), sums.end());
      if (block % 256 == 0) WaitScope::poll();
    }
    for (uint64_t which = 0; which < classes_; ++which) {
      if (resampling_.totals[which] == 0) continue;
      const Share most = share_of(which, heaviest[which],
                                  static_cast<uint64_t>(std::ceil(resampling_.totals[which])));
      most_copies_ = std::max(most_copies_, most.whole + (most.remainder > 0 ? 1 : 0));
    }
    Archive archive;
    archive(resampling_.classes, resampling_.weights, resampling_.totals);
    hash_ = hash_bytes(as_bytes(archive.written()), rows_.hash(0));
  }

  Kind kind() const override { return Kind::kResampled; }
  uint64_t most_copies() const override { return most_copies_; }

  void find(const Draw& draw, std::span<uint64_t> places) const override {
    const uint64_t passes = std::min(most_copies_, kMostPasses);
    // Stepping saves the divisions.
    for (uint64_t last = 0, sorted = size_; uint64_t& place : places) {
      const bool steps = place == last + 1 && sorted + passes < size_;
      last = place;
      if (passes > 1) place = sorted = steps ? sorted + passes : sorted_place(place, size_, passes);
    }
    if (std::ranges::is_sorted(places)) return find_sorted(draw, places);

    std::vector<std::pair<uint64_t, size_t>> entries(places.size());
    for (size_t i = 0; i < places.size(); ++i) entries[i] = {places[i], i};
    // A merge sort is quick on the few sorted runs that passes give.
    std::ranges::stable_sort(entries, {}, &std::pair<uint64_t, size_t>::first);
    std::vector<uint64_t> rows(places.size());
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = entries[i].first;
    find_sorted(draw, rows);
    for (size_t i = 0; i < rows.size(); ++i) places[entries[i].second] = rows[i];
  }

  // A block's copies and order, and the classes' counts at each level of halving and in the block.
  uint64_t scratch_bytes() const override {
    const auto levels = static_cast<uint64_t>(std::bit_width(blocks_));
    return 12 * std::min(block_rows_, rows_.size()) + 8 * classes_ * (levels + 6);
  }

  std::vector<double> expected_copies() const override {
    std::vector<double> copies(rows_.size());
    for (uint64_t rank = 0; rank < copies.size(); ++rank)
      copies[rank] = expected(resampling_.classes[rank], resampling_.weight(rank));
    return copies;
  }

  SelectionPtr restricted(const RowSet& kept) const override {
    Resampling left = keep(resampling_, rows_.mask_of(kept));
    std::vector<uint64_t> weights(classes_);
    for (uint64_t rank = 0; rank < left.rows.size(); ++rank)
      weights[left.classes[rank]] += left.weight(rank);
    for (uint64_t which = 0; which < classes_; ++which)
      left.totals[which] = weights[which] > 0 ? expected(which, weights[which]) : 0;
    return select_resampled(std::move(left));
  }

  uint64_t hash(uint64_t seed) const override { return random_at(seed, hash_); }
  void save(Archive& archive) const override { Resampling(resampling_).transfer(archive); }

 private:
  /// Some blocks, and what an epoch gives them.
  struct Part {
    Range blocks;
    uint64_t key;
    /// In the sorted list.
    uint64_t first_place;
    /// For each class: its own, and the whole epoch's.
    std::vector<uint64_t> copies;
    std::span<const uint64_t> totals;
  };

  Range ranks_of(uint64_t block) const {
    return {block * block_rows_, std::min((block + 1) * block_rows_, rows_.size())};
  }
  uint64_t weight_in(Range blocks, uint64_t which) const {
    return weights_before_[blocks.end * classes_ + which] -
           weights_before_[blocks.begin * classes_ + which];
  }
  uint64_t weight_of(uint64_t which) const { return weights_before_[blocks_ * classes_ + which]; }

  Share share_of(uint64_t which, uint64_t weight, uint64_t total) const {
    const __uint128_t product = __uint128_t{weight} * total;
    const auto whole = static_cast<uint64_t>(product / weight_of(which));
    return {whole, static_cast<uint64_t>(product) - whole * weight_of(which)};
  }
  double expected(uint64_t which, uint64_t weight) const {
    return resampling_.totals[which] * static_cast<double>(weight) /
           static_cast<double>(weight_of(which));
  }

  void find_sorted(const Draw& draw, std::span<uint64_t> places) const {
    // The shuffle draws its numbers from the same seed and epoch.
    constexpr uint64_t kStream = 0x726573616d706c65;
    const uint64_t key = random_at(random_at(kStream, draw.seed), draw.epoch);
    const std::vector<uint64_t> totals = apportion(resampling_.totals, size_, ~key);
    rank_places({{0, blocks_}, key, 0, totals, totals}, places);
    rows_.find(places);
  }

  /// Replaces sorted places, which lie in the part, by the ranks of their rows.
  void rank_places(Part part, std::span<uint64_t> places) const {
    if (places.empty()) return;
    if (part.blocks.size() == 1) {
      const std::vector<uint64_t> copies =
          resampling_.weights.empty() ? draw_evenly(part) : draw_by_weight(part);
      const uint64_t first = ranks_of(part.blocks.begin).begin;
      uint64_t row = 0;
      for (uint64_t end = part.first_place + copies[0]; uint64_t& place : places) {
        while (end <= place) end += copies[++row];
        place = first + row;
      }
      return;
    }
    const uint64_t middle = std::midpoint(part.blocks.begin, part.blocks.end);
    Part left{{part.blocks.begin, middle},
              random_at(part.key, classes_),
              part.first_place,
              std::vector<uint64_t>(classes_),
              part.totals};
    Part right{{middle, part.blocks.end},
               random_at(part.key, classes_ + 1),
               part.first_place,
               std::move(part.copies),
               part.totals};
    for (uint64_t which = 0; which < classes_; ++which) {
      if (right.copies[which] == 0) continue;
      const Share share = share_of(which, weight_in(left.blocks, which), part.totals[which]);
      const uint64_t offset = draw_offset(part, which, right.copies[which]);
      left.copies[which] = share.whole + (offset + share.remainder >= weight_of(which) ? 1 : 0);
      right.copies[which] -= left.copies[which];
      right.first_place += left.copies[which];
    }
    const size_t in_left = std::ranges::lower_bound(places, right.first_place) - places.begin();
    rank_places(std::move(left), places.first(in_left));
    rank_places(std::move(right), places.subspan(in_left));
  }

  /// Systematic sampling starts at a random offset, adds up the remainders of shares, and gives one
  /// more copy wherever the sum passes a whole. This draws one of the offsets that give a part the
  /// copies that it has.
  uint64_t draw_offset(const Part& part, uint64_t which, uint64_t copies) const {
    const Share share = share_of(which, weight_in(part.blocks, which), part.totals[which]);
    const uint64_t rounding_down = weight_of(which) - share.remainder;
    const uint64_t random = random_at(part.key, which);
    if (copies == share.whole) return uniform_below(random, rounding_down);
    return rounding_down + uniform_below(random, share.remainder);
  }

  /// The copies of each row of a block, where the rows of a class have equal weights.
  std::vector<uint64_t> draw_evenly(const Part& part) const {
    std::vector<uint64_t> fewest(classes_);
    std::vector<Sampler> samplers(classes_);
    for (uint64_t which = 0; which < classes_; ++which) {
      const uint64_t rows = weight_in(part.blocks, which);
      if (rows == 0) continue;
      fewest[which] = part.copies[which] / rows;
      samplers[which] = {rows, part.copies[which] % rows};
    }
    const Range ranks = ranks_of(part.blocks.begin);
    std::vector<uint64_t> copies(ranks.size());
    for (uint64_t row = 0; row < copies.size(); ++row) {
      const uint64_t which = resampling_.classes[ranks.begin + row];
      copies[row] =
          fewest[which] + (samplers[which].chooses_next(random_at(part.key, row)) ? 1 : 0);
    }
    return copies;
  }

  /// The same for any weights. The rows are taken in a random order, since systematic sampling
  /// would otherwise follow any period in the data.
  std::vector<uint64_t> draw_by_weight(const Part& part) const {
    std::vector<uint64_t> offsets(classes_);
    for (uint64_t which = 0; which < classes_; ++which) {
      if (part.copies[which] > 0) offsets[which] = draw_offset(part, which, part.copies[which]);
    }
    const Range ranks = ranks_of(part.blocks.begin);
    std::vector<uint32_t> order(ranks.size());
    for (uint32_t row = 0; row < order.size(); ++row) {
      order[row] = row;
      std::swap(order[row], order[uniform_below(random_at(part.key, classes_ + row), row + 1)]);
    }
    std::vector<uint64_t> copies(ranks.size());
    for (const uint32_t row : order) {
      const uint64_t which = resampling_.classes[ranks.begin + row];
      if (part.copies[which] == 0) continue;
      const Share share =
          share_of(which, resampling_.weights[ranks.begin + row], part.totals[which]);
      const uint64_t sum = offsets[which] + share.remainder;
      const uint64_t extra = sum >= weight_of(which) ? 1 : 0;
      offsets[which] = sum - extra * weight_of(which);
      copies[row] = share.whole + extra;
    }
    return copies;
  }

  Resampling resampling_;
  uint64_t classes_;
  /// Enough that `weights_before_` takes at most a byte a row.
  uint64_t block_rows_;
  uint64_t blocks_;
  /// For each block and for the end, the weight of each class in the blocks before it.
  std::vector<uint64_t> weights_before_;
  uint64_t most_copies_ = 1;
  uint64_t hash_ = 0;
};

}  // namespace

SelectionPtr select_resampled(Resampling resampling) {
  std::vector<uint64_t> mask(divide_up(resampling.rows.size(), 64));
  uint64_t kept = 0;
  for (uint64_t rank = 0; rank < resampling.rows.size(); ++rank) {
    if (resampling.weight(rank) == 0 || resampling.totals[resampling.classes[rank]] == 0) continue;
    set_bit(mask, rank);
    ++kept;
  }
  if (kept == 0 || rounded_sum(resampling.totals) == 0) return select_set({});
  if (kept < resampling.rows.size()) resampling = keep(resampling, mask);
  return std::make_shared<const ResampledSelection>(std::move(resampling));
}

SelectionPtr load_resampled(Archive& archive) {
  const auto require = [](bool condition) {
    if (!condition) throw Malformed("its classes or weights are damaged");
  };
  Resampling resampling;
  archive(resampling);
  const uint64_t rows = resampling.rows.size();
  require(resampling.classes.size() == rows && resampling.totals.size() <= kMostResampledClasses &&
          (resampling.weights.empty() || resampling.weights.size() == rows));
  std::vector<bool> has_weight(resampling.totals.size());
  for (uint64_t rank = 0, sum = 0; rank < rows; ++rank) {
    sum += resampling.weight(rank);
    require(resampling.classes[rank] < has_weight.size() && resampling.weight(rank) > 0 &&
            sum <= INT64_MAX);
    has_weight[resampling.classes[rank]] = true;
  }
  double left = Catalog::kMostRows;
  for (uint64_t which = 0; which < has_weight.size(); ++which) {
    const double total = resampling.totals[which];
    require(total >= 0 && total < left && (total == 0 || has_weight[which]));
    left -= total;
  }
  return select_resampled(std::move(resampling));
}

// Pareto sampling: the shares with the best odds, each scaled by its own luck, are rounded up.
std::vector<uint64_t> apportion(const std::vector<double>& shares, uint64_t total, uint64_t key) {
  std::vector<uint64_t> counts;
  std::vector<std::pair<double, size_t>> odds;
  for (size_t i = 0; i < shares.size(); ++i) {
    total -= counts.emplace_back(static_cast<uint64_t>(shares[i]));
    const double remainder = shares[i] - std::floor(shares[i]);
    const double luck = (static_cast<double>(random_at(key, i) >> 12) + 0.5) * 0x1p-52;
    if (remainder > 0) odds.emplace_back(remainder / (1 - remainder) * (luck / (1 - luck)), i);
  }
  const auto end = odds.begin() + static_cast<ptrdiff_t>(std::min<uint64_t>(total, odds.size()));
  std::ranges::nth_element(odds, end, std::greater{});
  for (auto each = odds.begin(); each != end; ++each) ++counts[each->second];
  return counts;
}

}  // namespace stoker
