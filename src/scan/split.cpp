#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/hash.h"
#include "base/random.h"
#include "base/ranges.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/selections/resampled.h"
#include "scan/keys.h"
#include "scan/selection_cache.h"

// Stored states, and what users have held out, depend on every choice that is made here.
namespace stoker {
namespace {

using Mask = std::vector<uint64_t>;

constexpr uint64_t kMostStrata = 1 << 20;
constexpr uint64_t kRowsBetweenPolls = 1 << 20;

uint64_t share_of(uint64_t total, double fraction) {
  return static_cast<uint64_t>(std::llround(fraction * static_cast<double>(total)));
}

/// The bits after the last that counts are left undefined.
void invert(Mask& mask) {
  for (uint64_t& word : mask) word = ~word;
}

/// Sets `wanted` of `total` bits. Each is first set by its own toss of a coin, and then random ones
/// are changed until the count is right. No step favours a bit, so all results are equally likely.
Mask choose_uniformly(uint64_t total, uint64_t wanted, uint64_t key) {
  constexpr int kDigits = 16;
  constexpr uint64_t kWordsAtOnce = 1 << 14;
  const uint64_t fewer = std::min(wanted, total - wanted);
  const uint64_t chance = total > 0 ? proportion(1 << kDigits, fewer, total) : 0;
  Mask mask(divide_up(total, 64));
  const auto toss = [&](size_t block, const CancelFlag& /*cancelled*/) {
    const uint64_t tosses = random_at(key, 0);
    const uint64_t end = std::min<uint64_t>((block + 1) * kWordsAtOnce, mask.size());
    for (uint64_t word = block * kWordsAtOnce; word < end; ++word) {
      // Each binary digit of the chance halves the chance so far, and adds a half if it is 1.
      uint64_t bits = 0;
      for (int digit = std::countr_zero(chance); digit < kDigits; ++digit) {
        const uint64_t random = random_at(tosses, word * kDigits + digit);
        bits = (chance >> digit & 1) != 0 ? bits | random : bits & random;
      }
      mask[word] = bits;
    }
  };
  parallel_for(divide_up(mask.size(), kWordsAtOnce), WaitScope::poll, toss);
  if (total % 64 != 0) mask.back() &= (1ULL << total % 64) - 1;

  uint64_t count = 0;
  for (const uint64_t word : mask) count += std::popcount(word);
  for (uint64_t attempt = 0; count != fewer; ++attempt) {
    const uint64_t bit = uniform_below(random_at(random_at(key, 1), attempt), total);
    if (has_bit(mask, bit) != (count > fewer)) continue;
    mask[bit / 64] ^= 1ULL << bit % 64;
    count = count > fewer ? count - 1 : count + 1;
  }
  if (fewer != wanted) invert(mask);
  return mask;
}

/// Chooses `fraction` of each class.
Mask choose_in_classes(const KeyColumn::Classes& classes, double fraction, uint64_t key) {
  const PackedNumbers& numbers = classes.numbers;
  std::vector<Sampler> samplers(classes.count);
  for (uint64_t i = 0; i < numbers.size(); ++i) ++samplers[numbers[i]].items;
  std::vector<double> shares(classes.count);
  for (size_t i = 0; i < shares.size(); ++i)
    shares[i] = fraction * static_cast<double>(samplers[i].items);
  const std::vector<uint64_t> wanted =
      apportion(shares, share_of(numbers.size(), fraction), random_at(key, 0));
  for (size_t i = 0; i < wanted.size(); ++i) samplers[i].wanted = wanted[i];

  Mask mask(divide_up(numbers.size(), 64));
  const uint64_t draws = random_at(key, 1);
  for (uint64_t i = 0; i < numbers.size(); ++i) {
    if (i % kRowsBetweenPolls == 0) WaitScope::poll();
    mask[i / 64] |= uint64_t{samplers[numbers[i]].chooses_next(random_at(draws, i))} << i % 64;
  }
  return mask;
}

Mask choose_by_hash(const KeyColumn& column, uint64_t rows, uint64_t limit, uint64_t seed,
                    const ScanOptions& scan) {
  Mask mask(divide_up(rows, 64));
  column.read(scan, [&](std::span<const Key> keys, uint64_t rank) {
    for (const Key key : keys) {
      mask[rank / 64] |= uint64_t{hash_key(key, seed) / 2 < limit} << rank % 64;
      ++rank;
    }
  });
  return mask;
}

/// Each stratum gives its share as one run at a random place. More strata would mix better, but
/// every cut costs a seek.
std::pair<std::vector<Range>, std::vector<Range>> choose_runs(uint64_t total, double fraction,
                                                              uint64_t seed) {
  constexpr uint64_t kFewestStrata = 64;
  constexpr uint64_t kLongestStratum = 1 << 20;
  const RangeSequence all({{0, total}});
  const uint64_t chosen = share_of(total, fraction);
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
  return {first, second};
}

/// Divides a list by place, which gives exact sizes, and any other dataset by its distinct rows.
class Splitter {
 public:
  using Parts = std::pair<Dataset, Dataset>;

  Splitter(const Dataset& dataset, double fraction, const SplitOptions& options,
           const ScanOptions& scan)
      : dataset_(dataset),
        selection_(*dataset.selection()),
        fraction_(fraction),
        seed_(options.seed),
        scan_(scan),
        is_by_place_(selection_.kind() == Selection::Kind::kList && !options.by),
        items_(is_by_place_ ? RowSet({{0, selection_.size()}}) : selection_.rows()),
        // With the size in it, the split of a part is independent of the split that made the part.
        key_(random_at(random_at(1, seed_), items_.size())) {}

  Parts uniformly() const {
    Mask mask = choose_uniformly(items_.size(), share_of(items_.size(), fraction_), key_);
    const RowSet first = items_.where(mask);
    return with_rest(first, std::move(mask));
  }

  Parts stratified(const std::string& name) const {
    const KeyColumn column(dataset_, name, "stratify=");
    return through_cache("stratify", column, [&] {
      KeyColumn::Classes classes = column.classify(kMostStrata, scan_);
      if (is_by_place_) {
        const PackedNumbers of_rows = std::exchange(classes.numbers, {});
        for (const uint64_t rank : ranks_of_places(selection_))
          classes.numbers.push_back(of_rows[rank]);
      }
      return choose_in_classes(classes, fraction_, key_);
    });
  }

  Parts by(const std::string& name) const {
    const KeyColumn column(dataset_, name, "by=");
    const std::string key = concat(seed_, " ", column.type().name);
    Dataset::KeyRanges first = dataset_.key_ranges();
    Range& hashes = first.try_emplace(key, Range{0, uint64_t{1} << 63}).first->second;
    const auto share = static_cast<uint64_t>(fraction_ * static_cast<double>(hashes.size()));
    const uint64_t limit = hashes.begin + std::min(share, hashes.size());
    Dataset::KeyRanges second = first;
    hashes.end = second[key].begin = limit;
    const Parts parts = through_cache(concat("by ", limit), column, [&] {
      return choose_by_hash(column, items_.size(), limit, seed_, scan_);
    });
    return {parts.first.with(std::move(first)), parts.second.with(std::move(second))};
  }

  Parts in_runs() const {
    const auto [first, second] = choose_runs(items_.size(), fraction_, seed_);
    if (!is_by_place_) return {part(items_.at(first)), part(items_.at(second))};
    // The runs must be those of the files, whatever the list's order.
    const std::vector<uint64_t> rows = list_rows(selection_, {0, items_.size()});
    std::vector<uint64_t> places(rows.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, {}, [&](uint64_t place) { return rows[place]; });
    Mask mask(divide_up(places.size(), 64));
    for (const Range& run : first) {
      for (uint64_t i = run.begin; i < run.end; ++i) set_bit(mask, places[i]);
    }
    const RowSet chosen = items_.where(mask);
    return with_rest(chosen, std::move(mask));
  }

 private:
  Dataset part(const RowSet& items) const {
    if (is_by_place_) return dataset_.with(select_places(selection_, items_.mask_of(items)));
    const bool is_set = selection_.kind() == Selection::Kind::kSet;
    return dataset_.with(is_set ? select_set(items) : selection_.restricted(items));
  }

  /// `mask` is that of `first`.
  Parts with_rest(const RowSet& first, Mask mask) const {
    invert(mask);
    return {part(first), part(items_.where(mask))};
  }

  Parts through_cache(const std::string& method, const KeyColumn& column,
                      const std::function<Mask()>& choose) const {
    const std::string call = concat("split ", method, " ", reinterpret_bits<uint64_t>(fraction_),
                                    " ", column.type().item, " ", column.type().name);
    std::optional<Mask> mask;
    const RowSet first = cached(dataset_, hash_bytes(as_bytes(call), seed_), scan_.poll,
                                [&] { return items_.where(mask.emplace(choose())); });
    return with_rest(first, mask ? std::move(*mask) : items_.mask_of(first));
  }

  const Dataset& dataset_;
  const Selection& selection_;
  double fraction_;
  uint64_t seed_;
  const ScanOptions& scan_;
  bool is_by_place_;
  /// The places or the rows.
  RowSet items_;
  uint64_t key_;
};

}  // namespace

std::pair<Dataset, Dataset> split(const Dataset& dataset, double fraction,
                                  const SplitOptions& options, const ScanOptions& scan) {
  if (!(fraction >= 0 && fraction <= 1))
    throw std::invalid_argument("the fraction must be between 0 and 1");
  if ((options.stratify && options.by) || (options.contiguous && (options.stratify || options.by)))
    throw std::invalid_argument("split takes only one of stratify=, by= and contiguous=True");
  const WaitScope scope(scan.poll);
  const Splitter splitter(dataset, fraction, options, scan);
  if (options.stratify) return splitter.stratified(*options.stratify);
  if (options.by) return splitter.by(*options.by);
  return options.contiguous ? splitter.in_runs() : splitter.uniformly();
}

}  // namespace stoker
