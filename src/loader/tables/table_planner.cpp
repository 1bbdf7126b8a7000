#include "loader/planner.h"
#include "loader/tables/table_pipeline.h"

namespace stoker {
namespace {

class TablePlanner final : public Planner {
 public:
  TablePlanner(const Dataset& dataset, RecordProgram features, const LoaderOptions& options)
      : workload_(dataset, std::move(features)), budget_(workload_, options) {}

  std::vector<uint32_t> tensor_counts() const override {
    std::vector<uint32_t> counts;
    counts.reserve(workload_.program.tensors.size());
    for (const TensorPlan& tensor : workload_.program.tensors)
      counts.push_back(tensor.is_ragged() ? 2 : 1);
    return counts;
  }
  Geometry geometry() const override { return budget_.geometry(); }
  Limits limits() const override { return budget_.limits(); }

  void adopt(const Geometry& geometry) override { budget_.adopt(geometry); }
  void cover(const Shortfall& shortfall) override { budget_.cover(shortfall); }

  uint64_t device_bytes(uint32_t squeezes) const override {
    return budget_.layout(squeezes).need.device;
  }

  std::unique_ptr<Pipeline> start(PipelineSetup setup, uint32_t squeezes) override {
    Layout layout = budget_.layout(squeezes);
    const std::vector<Range>& segments = workload_.survey.segments;
    EpochOrder order = layout.shape.shuffled
                           ? EpochOrder(segments, geometry(), setup.seed, setup.position.epoch)
                           : EpochOrder(segments, layout.shape.window_rows);
    return std::make_unique<TablePipeline>(std::move(setup), workload_, std::move(layout),
                                           std::move(order));
  }

 private:
  Workload workload_;
  Budget budget_;
};

}  // namespace

std::unique_ptr<Planner> plan_tables(const Dataset& dataset, RecordProgram features,
                                     const LoaderOptions& options) {
  return std::make_unique<TablePlanner>(dataset, std::move(features), options);
}

}  // namespace stoker
