#include "loader/explain.h"

#include <algorithm>

#include "base/text.h"
#include "features/vocabulary_layout.h"

namespace stoker {
namespace {

using Place = Explanation::Place;

const char* read_as(const Input& input) {
  if (input.view == View::kValues) return input.ids ? "ids" : "values";
  return input.view == View::kLength ? "lengths" : "images";
}

void describe_images(const Workload& workload, const Layout& layout,
                     std::span<Explanation::Column> inputs) {
  const double share = workload.images.gpu_share();
  for (const ImagePlan& image : workload.program.images) {
    if (workload.is_on_cpu() || image.feature.decoder == Decoder::kHost) continue;
    Explanation::Column& column = inputs[image.input];
    if (layout.sizes.decoders > 0) column.decoded = share < 1 ? Place::kBoth : Place::kGpu;
    if (share < 1) {
      column.note = "the GPU decodes only baseline JPEGs";
    } else if (layout.sizes.decoders == 0) {
      column.note = "the budget has no room for the GPU to decode images this large";
    }
  }
}

std::vector<Explanation::Column> describe_columns(const Workload& workload, const Layout& layout) {
  const std::vector<Input>& inputs = workload.program.inputs;
  std::vector<Explanation::Column> columns;
  columns.reserve(inputs.size());
  for (const Input& input : inputs) columns.push_back({input.type.name, read_as(input)});
  workload.source->describe(layout, columns);
  describe_images(workload, layout, columns);
  const VocabularyLayout vocabularies(workload.program, layout.shape.vocabulary_room);
  std::vector<Explanation::Column> stored;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].column) continue;
    Explanation::Column& column = stored.emplace_back(std::move(columns[i]));
    if (column.decoded != Place::kGpu || !inputs[i].ids || vocabularies.makes_ids(inputs[i]))
      continue;
    column.decoded = Place::kBoth;
    if (!inputs[i].ids.parses_strings)
      column.note = "the budget has no room for its vocabulary on the GPU";
  }
  return stored;
}

/// What the claims that the budget did not meet would have added.
std::optional<std::string> advise_on_memory(const Workload& workload, const Planner& planner) {
  constexpr std::array<std::pair<Claim::Size, const char*>, 8> kGains{
      {{&Sizes::workers, "more threads"},
       {&Sizes::windows, "more windows of rows"},
       {&Sizes::takes_pages, "whole pages on the GPU"},
       {&Sizes::vocabulary_room, "vocabularies on the GPU"},
       {&Sizes::overlaps, "uploads beside decoding"},
       {&Sizes::decoders, "more images being decoded at once"},
       {&Sizes::fetch_room, "more requests at once"},
       {&Sizes::slabs, "more batches made ahead"}}};
  constexpr uint64_t kEnoughSlabs = 4;
  const Sizes has = planner.layout(0).sizes;
  const Layout best = planner.layout_within({UINT64_MAX, UINT64_MAX});
  std::string gains;
  for (const auto& [size, gain] : kGains) {
    if (best.sizes.*size <= has.*size || (size == &Sizes::slabs && has.slabs >= kEnoughSlabs))
      continue;
    gains += concat(gains.empty() ? "" : ", ", gain);
  }
  if (gains.empty()) return std::nullopt;
  const uint64_t spare = best.sizes.decode_room - has.decode_room;
  const uint64_t host = best.need.host - spare;
  const uint64_t device = workload.is_on_cpu() ? host : best.need.device;
  return concat("A larger budget would allow ", gains, ". The loader could use ",
                format_bytes(std::max(device, host)),
                best.is_shuffled() ? ", and more if the shuffle grows with it." : ".");
}

}  // namespace

Explanation explain_plan(const Workload& workload, const Planner& planner) {
  const Layout layout = planner.layout(0);
  Explanation plan{describe_columns(workload, layout)};
  for (size_t i = 0; i < layout.parts.size(); ++i) {
    const auto [device, host] = layout.parts.at(i);
    if (device + host == 0) continue;
    const bool on_cpu = workload.is_on_cpu();
    plan.memory.push_back({kPartNames.at(i), on_cpu ? 0 : device, host + (on_cpu ? device : 0)});
  }
  plan.memory_limit = planner.limits().device;
  plan.host_memory_limit = planner.limits().host;
  plan.least_memory = planner.least_memory();
  plan.threads = layout.sizes.workers;
  plan.batches_ahead = layout.sizes.slabs * layout.sizes.slab_batches;
  plan.rows = workload.rows;
  plan.shuffle_rows = layout.geometry.window_rows;
  plan.read_streams = layout.is_shuffled() ? layout.lanes() : 0;
  if (const auto advice = advise_on_memory(workload, planner)) plan.advice.push_back(*advice);
  if (layout.pins_windows) {
    plan.advice.emplace_back(
        "The window of rows does not fit in memory=, so the GPU reads it from the host, which is "
        "slow. Raise memory= or lower shuffle_rows.");
  }
  return plan;
}

}  // namespace stoker
