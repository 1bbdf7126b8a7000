#pragma once

#include <algorithm>
#include <functional>
#include <string>

#include "base/portable.h"
#include "stoker/loader.h"

// What the budgets of all formats have in common.
namespace stoker {

constexpr uint64_t kDefaultMemory = 256 * kMiB;
constexpr uint64_t kMostPinnedBeyondBatch = 4 * kMiB;
constexpr uint32_t kMostPlaces = 16;
constexpr uint64_t kMostWindowRows = uint64_t{1} << 31;

/// Bytes of memory. On the CPU, both are the total.
struct Limits {
  uint64_t device = 0;
  uint64_t host = 0;

  bool holds(const Limits& need) const { return need.device <= device && need.host <= host; }
};

/// The limits that the options set. By default, they allow at least for `with_three_batches`.
/// `fetching` is added to a default limit, so that remote files take nothing from the rest.
Limits choose_limits(const LoaderOptions& options, const Limits& with_three_batches,
                     uint64_t fetching);

/// How much of the host's memory fetching may take before the rest of a pipeline has had its fill.
inline uint64_t first_claim_of_fetching(const Limits& limits) {
  return limits.host - std::min(limits.host / 2, kDefaultMemory);
}

/// Throws a `BudgetError` unless `limits` hold the least that a loader needs. That may depend on
/// the budget, as the default shuffle does. `explain` says what takes the memory.
void require_room(const LoaderOptions& options, const Limits& limits,
                  const std::function<Limits(uint64_t memory)>& least_need,
                  const std::function<std::string(uint64_t memory)>& explain);

/// Runs `settle`, and returns false in place of its `BudgetError`.
bool is_affordable(const std::function<void()>& settle);

/// The threads to use unless told otherwise, if there is work for them. Those that read remote
/// files may be waiting, so there are more.
uint32_t default_threads(bool is_remote);

/// Raises `member(layout)` towards `goal` in steps, for as long as `fits` accepts the result.
template <class Layout, class Member, class Fits>
void grow_within(Layout& layout, Member member, uint64_t goal, Fits fits) {
  while (member(layout) < goal) {
    Layout larger = layout;
    auto& size = member(larger);
    size = static_cast<std::remove_reference_t<decltype(size)>>(
        std::min<uint64_t>(goal, size + std::max<uint64_t>(size / 4, 1)));
    if (!fits(larger)) return;
    layout = std::move(larger);
  }
}

}  // namespace stoker
