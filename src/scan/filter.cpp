#include "stoker/filter.h"

#include <algorithm>

#include "base/portable.h"
#include "base/ranges.h"
#include "base/threads.h"
#include "dataset/selections/selection.h"
#include "scan/predicate.h"
#include "scan/scan.h"
#include "scan/selection_cache.h"

namespace stoker {
namespace {

/// Collects some of a set's rows by their ranks, in order. The result, and so a dataset's
/// fingerprint, is the same however they came.
class Collector {
 public:
  explicit Collector(const RowSet& rows) : rows_(rows) {}

  /// `bits_from(i)` has a bit for each of the 64 ranks from number `i` on, set to keep the row.
  template <class Bits>
  void add(Range ranks, Bits bits_from) {
    for (uint64_t rank = ranks.begin; rank < ranks.end;) {
      if (rank >= masked_.end) move_to(rank);
      const uint64_t count = std::min(ranks.end - rank, 64 - rank % 64);
      const uint64_t bits = bits_from(rank - ranks.begin) & UINT64_MAX >> (64 - count);
      mask_[(rank - masked_.begin) / 64] |= bits << rank % 64;
      rank += count;
    }
  }

  RowSet finish() && {
    flush();
    return std::move(kept_);
  }

 private:
  /// The mask is of so many rows at the most, however many there are.
  static constexpr uint64_t kMaskRows = uint64_t{1} << 28;

  void flush() { kept_.append(rows_.at(std::vector{masked_}).where(mask_)); }

  void move_to(uint64_t rank) {
    flush();
    masked_.begin = rank - rank % kMaskRows;
    masked_.end = std::min(masked_.begin + kMaskRows, rows_.size());
    mask_.assign(divide_up(masked_.size(), 64), 0);
  }

  const RowSet& rows_;
  Range masked_;
  std::vector<uint64_t> mask_;
  RowSet kept_;
};

/// What pruning leaves of a set, as ranks.
struct Pruned {
  std::vector<Range> kept;
  std::vector<Range> undecided;
};

Pruned prune(const Catalog& catalog, const RowSet& rows, const Predicate& predicate) {
  const Judge judge = [&](Range part, const std::vector<ColumnSummary>& summaries) {
    return predicate.judge(part, summaries);
  };
  Pruned pruned;
  uint64_t done = 0;
  for (const Verdict& verdict : catalog.prune(rows, predicate.columns(), judge)) {
    const Range ranks{rows.rank(verdict.rows.begin), rows.rank(verdict.rows.end)};
    if (done < ranks.begin) pruned.undecided.push_back({done, ranks.begin});
    if (verdict.is_true) pruned.kept.push_back(ranks);
    done = ranks.end;
  }
  if (done < rows.size()) pruned.undecided.push_back({done, rows.size()});
  return pruned;
}

RowSet find_rows(const Dataset& dataset, const Predicate& predicate, const ScanOptions& options) {
  const RowSet& rows = dataset.selection()->rows();
  const Pruned pruned = prune(*dataset.catalog(), rows, predicate);
  Collector collector(rows);
  auto next_kept = pruned.kept.begin();
  const auto keep_below = [&](uint64_t rank) {
    for (; next_kept != pruned.kept.end() && next_kept->begin < rank; ++next_kept)
      collector.add(*next_kept, [](uint64_t /*first*/) { return UINT64_MAX; });
  };

  const RangeSequence undecided(pruned.undecided);
  const auto take = [&](std::span<const Tensor> outcomes, uint64_t first) {
    std::vector<uint64_t> mask = predicate.evaluate(outcomes);
    mask.push_back(0);
    const auto count = static_cast<uint64_t>(outcomes.front().shape[0]);
    for (uint64_t done = 0; done < count;) {
      Range ranks = undecided.from(first + done);
      ranks.end = std::min(ranks.end, ranks.begin + count - done);
      keep_below(ranks.begin);
      collector.add(ranks, [&](uint64_t offset) {
        const uint64_t bit = done + offset;
        return mask[bit / 64] >> bit % 64 | mask[bit / 64 + 1] << 1 << (63 - bit % 64);
      });
      done += ranks.size();
    }
  };
  scan(dataset, rows.at(pruned.undecided), predicate.features(), options, take);
  keep_below(rows.size());
  return std::move(collector).finish();
}

Condition join(Condition left, const Condition& right, Condition::Kind kind) {
  left.steps.insert(left.steps.end(), right.steps.begin(), right.steps.end());
  left.steps.push_back({kind});
  return left;
}

}  // namespace

Condition operator~(Condition condition) {
  return join(std::move(condition), {}, Condition::Kind::kNot);
}
Condition operator&(Condition left, const Condition& right) {
  return join(std::move(left), right, Condition::Kind::kAnd);
}
Condition operator|(Condition left, const Condition& right) {
  return join(std::move(left), right, Condition::Kind::kOr);
}

Dataset filter(const Dataset& dataset, const Condition& condition, const ScanOptions& options) {
  const Predicate predicate(condition, *dataset.catalog());
  const WaitScope waiting(options.poll);
  RowSet kept = cached(dataset, predicate.hash(), options.poll,
                       [&] { return find_rows(dataset, predicate, options); });
  const Selection& selection = *dataset.selection();
  if (kept.size() == selection.rows().size()) return dataset;
  return dataset.with(selection.kind() == Selection::Kind::kSet ? select_set(std::move(kept))
                                                                : selection.restricted(kept));
}

}  // namespace stoker
