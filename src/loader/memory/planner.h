#pragma once

#include "loader/workload.h"
#include "stoker/error.h"

namespace stoker {

/// Turns limits on memory into a shuffle geometry and a layout. After a `BudgetError`, the earlier
/// ones still stand.
class Planner {
 public:
  explicit Planner(const Workload& workload);

  /// Has no rows if there is no shuffling.
  const Geometry& geometry() const { return layout_.geometry; }
  const Limits& limits() const { return limits_; }
  /// Each shrink step takes a quarter off the device memory, as far as that is possible.
  Layout layout(uint32_t shrink_steps) const;
  /// What would be used within other limits, with the same geometry, and no rows kept.
  Layout layout_within(const Limits& limits) const;
  /// What would be used with no limits. It keeps the rows only if the present layout does.
  Layout best_layout() const;
  /// The least `memory` that holds what is known of the data.
  uint64_t least_memory() const;

  /// Takes the geometry of a saved state in place of the default.
  void adopt(const Geometry& geometry);
  /// Makes room for what a pipeline ran short of.
  void cover(const ReplanRequest& request);
  void use_jpeg_engines(uint32_t engines);
  void set_ranks(uint32_t ranks);

 private:
  struct Facts {
    Capacities capacities;
    std::optional<Geometry> adopted;
  };
  /// Why a budget is being settled: on metadata alone, the same but with leave to read a table's
  /// rows, or because reading ran short.
  enum class Occasion : uint8_t { kEstimate, kStart, kOutgrown };

  void enlarge(const CapacityRequest& request, Capacities& capacities) const;
  /// Tries ever tighter capacities. Its error names a budget that should last for all the data.
  void settle(Facts facts, Occasion occasion);
  /// Returns false, and changes nothing, if the limits do not hold the least layout.
  bool settles(const Facts& facts);
  Capacities made_ample(Capacities capacities, Occasion occasion) const;
  Capacities measured(const Capacities& known, LengthScan length_scan) const;
  Layout least(const Facts& facts, uint64_t memory) const;
  Limits limits_for(const Layout& least) const;
  uint64_t required(const Facts& facts) const;
  BudgetError refusal(const Facts& facts, uint64_t for_usual_rows) const;

  const Workload& workload_;
  const LoaderOptions& options_;
  uint32_t ranks_ = options_.placement.world_size;
  Facts facts_;
  Limits limits_;
  Layout layout_;
};

}  // namespace stoker
