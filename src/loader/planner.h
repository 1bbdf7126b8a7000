#pragma once

#include <memory>
#include <vector>

#include "base/shortfall.h"
#include "loader/limits.h"
#include "loader/pipeline.h"
#include "loader/records/values/record_program.h"
#include "stoker/loader.h"

namespace stoker {

/// Knows how one format is read: it turns limits on memory into a shuffle geometry and pipelines.
/// After a `BudgetError`, the earlier plan still stands.
class Planner {
 public:
  Planner() = default;
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;
  virtual ~Planner() = default;

  /// For each feature, how many of a batch's tensors it gives.
  virtual std::vector<uint32_t> tensor_counts() const = 0;
  /// Has no rows if there is no shuffling.
  virtual Geometry geometry() const = 0;
  virtual Limits limits() const = 0;

  /// Takes the geometry of a saved state in place of the default.
  virtual void adopt(const Geometry& geometry) = 0;
  /// Makes room for what one of its pipelines ran short of.
  virtual void cover(const Shortfall& shortfall) = 0;

  /// The device memory that a pipeline takes when it has been squeezed so many times for a crowded
  /// device. It stops falling when there is nothing left to give up.
  virtual uint64_t device_bytes(uint32_t squeezes) const = 0;
  virtual std::unique_ptr<Pipeline> start(PipelineSetup setup, uint32_t squeezes) = 0;
};

/// A table's numbers and ids, and lists of them, are decoded on the device, column by column.
/// Anything else is put together on the host, row by row.
std::unique_ptr<Planner> make_planner(const Dataset& dataset, const std::vector<Feature>& features,
                                      const LoaderOptions& options, const WaitHooks& hooks);

std::unique_ptr<Planner> plan_tables(const Dataset& dataset, RecordProgram features,
                                     const LoaderOptions& options);
std::unique_ptr<Planner> plan_records(const Dataset& dataset, const std::vector<Feature>& features,
                                      const LoaderOptions& options, const WaitHooks& hooks);

}  // namespace stoker
