#include "loader/planner.h"
#include "loader/records/record_pipeline.h"
#include "stoker/error.h"

namespace stoker {
namespace {

class RecordPlanner final : public Planner {
 public:
  RecordPlanner(const Dataset& dataset, const std::vector<Feature>& features,
                const LoaderOptions& options, const WaitHooks& hooks)
      : workload_(dataset, features, options, hooks),
        budget_(workload_, options),
        skips_bad_images_(options.skip_bad_images) {
    if (workload_.decoder == Decoder::kHardware) require_nvjpeg(options.library_folders);
  }

  std::vector<uint32_t> tensor_counts() const override {
    const RecordProgram& program = workload_.program;
    std::vector<uint32_t> counts;
    for (const RecordProgram::Output& output : program.outputs) {
      const bool is_ragged = output.kind == RecordProgram::Output::Kind::kRagged;
      counts.push_back(1 + (is_ragged ? program.ragged[output.index].depth() : 0));
    }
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
    if (budget_.layout(0).decoders > 0 && workload_.decoder == Decoder::kHardware) {
      const uint32_t engines = find_device(setup.device).count_jpeg_engines();
      if (engines == 0) {
        throw Error(
            "decoder='hardware' needs JPEG engines, and this GPU has none that nvJPEG can "
            "use: pass decoder='auto'");
      }
      budget_.use_engines(engines);
    }
    const RecordLayout layout = budget_.layout(squeezes);
    EpochOrder order = order_of(setup.seed, setup.position.epoch, layout);
    return std::make_unique<RecordPipeline>(std::move(setup), workload_, layout, std::move(order),
                                            skips_bad_images_);
  }

 private:
  EpochOrder order_of(uint64_t seed, uint64_t epoch, const RecordLayout& layout) const {
    const bool is_shuffled = geometry().window_rows > 0;
    if (is_shuffled && workload_.sizes.is_compressed)
      return {workload_.source->segments(), geometry(), seed, epoch};
    std::vector<Range> segments;
    for (const std::vector<Range>& file : workload_.source->segments())
      segments.insert(segments.end(), file.begin(), file.end());
    return is_shuffled ? EpochOrder(segments, geometry(), seed, epoch)
                       : EpochOrder(segments, layout.window_rows);
  }

  RecordWorkload workload_;
  RecordBudget budget_;
  bool skips_bad_images_;
};

}  // namespace

std::unique_ptr<Planner> plan_records(const Dataset& dataset, const std::vector<Feature>& features,
                                      const LoaderOptions& options, const WaitHooks& hooks) {
  return std::make_unique<RecordPlanner>(dataset, features, options, hooks);
}

}  // namespace stoker
