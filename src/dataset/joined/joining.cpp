#include "stoker/joining.h"

#include <cmath>
#include <numeric>
#include <stdexcept>

#include "dataset/joined/joined_catalog.h"
#include "dataset/selections/joined.h"

namespace stoker {
namespace {

/// Well within what a saved selection may have.
constexpr uint32_t kDeepestMixes = 64;

uint32_t depth_of(const Selection& selection) {
  uint32_t depth = 0;
  if (const auto* const joined = dynamic_cast<const JoinedSelection*>(&selection)) {
    for (const JoinedPart& part : joined->parts())
      depth = std::max(depth, 1 + depth_of(*part.selection));
  }
  return depth;
}

uint64_t checked_rows(uint64_t rows) {
  if (rows < Catalog::kMostRows) return rows;
  throw std::invalid_argument(
      concat("a dataset must have fewer than ", Catalog::kMostRows, " rows"));
}

uint64_t total_rows(const std::vector<Dataset>& datasets) {
  uint64_t rows = 0;
  for (const Dataset& dataset : datasets) rows = checked_rows(rows + dataset.size());
  return rows;
}

void require_some(const std::vector<Dataset>& datasets) {
  if (datasets.empty()) throw std::invalid_argument("there must be at least one dataset");
}

Dataset::KeyRanges shared_key_ranges(const std::vector<Dataset>& datasets) {
  Dataset::KeyRanges shared = datasets.front().key_ranges();
  for (const Dataset& dataset : datasets) {
    const Dataset::KeyRanges& own = dataset.key_ranges();
    std::erase_if(shared, [&](const auto& entry) { return !own.contains(entry.first); });
    for (auto& [key, range] : shared)
      range = {std::min(range.begin, own.at(key).begin), std::max(range.end, own.at(key).end)};
  }
  return shared;
}

/// Each gets the floor of its share, and those with the largest remainders get one more.
std::vector<uint64_t> apportion(uint64_t rows, const std::vector<double>& weights) {
  const long double total = std::accumulate(weights.begin(), weights.end(), 0.0L);
  std::vector<uint64_t> quotas;
  std::vector<std::pair<long double, size_t>> remainders;
  uint64_t left = rows;
  for (const double weight : weights) {
    const long double share = weight * static_cast<long double>(rows) / total;
    if (weight > 0) remainders.emplace_back(std::floor(share) - share, quotas.size());
    left -= quotas.emplace_back(static_cast<uint64_t>(share));
  }
  std::ranges::sort(remainders);
  for (uint64_t i = 0; i < left; ++i) ++quotas[remainders.at(i).second];
  return quotas;
}

Dataset join(Selection::Kind kind, const std::vector<Dataset>& datasets,
             const std::vector<uint64_t>& quotas) {
  JoinedSources sources(datasets);
  std::vector<JoinedPart> parts;
  uint64_t first_row = 0;
  uint64_t rows = 0;
  for (const Dataset& dataset : datasets) {
    if (depth_of(*dataset.selection()) >= kDeepestMixes) {
      throw std::invalid_argument(
          concat("mixes can be nested only ", kDeepestMixes, " deep: join all datasets at once"));
    }
    rows = checked_rows(rows + quotas[parts.size()]);
    parts.push_back({dataset.selection(), first_row, quotas[parts.size()]});
    first_row += dataset.catalog()->rows();
  }
  const auto join_catalogs = sources.are_all_records() ? join_records : join_tables;
  return Dataset(join_catalogs(std::move(sources)), select_joined(kind, std::move(parts)))
      .with(shared_key_ranges(datasets));
}

}  // namespace

Dataset concatenate(const std::vector<Dataset>& datasets) {
  require_some(datasets);
  std::vector<uint64_t> sizes(datasets.size());
  std::ranges::transform(datasets, sizes.begin(), &Dataset::size);
  return join(Selection::Kind::kConcat, datasets, sizes);
}

Dataset mix(const std::vector<Dataset>& datasets, const std::vector<double>& weights,
            std::optional<uint64_t> rows) {
  require_some(datasets);
  if (weights.size() != datasets.size()) {
    throw std::invalid_argument(
        concat("there are ", weights.size(), " weights for ", datasets.size(), " datasets"));
  }
  for (size_t i = 0; i < weights.size(); ++i) {
    if (!std::isfinite(weights[i]) || weights[i] < 0) {
      throw std::invalid_argument(
          concat("weights must be finite and not negative, but weight ", i, " is ", weights[i]));
    }
    if (weights[i] > 0 && datasets[i].size() == 0)
      throw std::invalid_argument(concat("source ", i, " has no rows, so its weight must be 0"));
  }
  if (std::ranges::max(weights) == 0) throw std::invalid_argument("the weights are all zero");
  const uint64_t size = rows ? checked_rows(*rows) : total_rows(datasets);
  const std::vector<uint64_t> quotas = apportion(size, weights);
  for (size_t i = 0; i < quotas.size() && size > 0; ++i) {
    if (weights[i] == 0 || quotas[i] > 0) continue;
    throw std::invalid_argument(concat("source ", i, " would get none of an epoch's ", size,
                                       " rows: raise rows= or its weight, or make that 0"));
  }
  return join(Selection::Kind::kMix, datasets, quotas);
}

Dataset all_rows(const Dataset& dataset) {
  return dataset.with(select_set(RowSet({{0, dataset.catalog()->rows()}})));
}

}  // namespace stoker
