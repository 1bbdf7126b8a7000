#include "loader/records/record_workload.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "device/cpu/resample.h"
#include "loader/options.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// Room for larger images would take gigabytes, so it is made only if a decoder is named.
constexpr uint32_t kLongestUnaskedSide = 4096;

// A bad image is reported, or skipped, when its turn comes.
void sample_images(RecordWorkload& workload, ImagePlan& plan, const CancelFlag& cancelled) {
  bool is_sized = plan.feature.size.has_value();
  std::string first_fault;
  const auto note_fault = [&](RowPlace place, const Malformed& error) {
    if (!first_fault.empty()) return;
    first_fault = concat(workload.catalog.locate(place, workload.program.slots[plan.slot].column),
                         ": ", error.what(), ", so the size of the images is not known");
  };
  const auto take = [&](const Cell& cell) {
    const Bytes encoded = encoded_image(cell);
    const image::Header header = image::read_header(encoded);
    if (!std::exchange(is_sized, true)) plan.size = upright_size(plan, header);
    const ImageJob job{encoded, header, plan_sampling(plan, header, workload.samples.size()),
                       plan.format.channels == 1};
    const uint32_t side = std::max(header.width, header.height);
    const bool is_for_host = plan.feature.decoder == Decoder::kHost ||
                             (plan.feature.decoder == Decoder::kAuto && side > kLongestUnaskedSide);
    const auto bytes_in = [&](DecoderKind kind) -> std::optional<uint64_t> {
      if (is_for_host || !DecoderShape::supports(kind, job)) return {};
      return DecoderShape::image_bytes(kind, job);
    };
    workload.samples.push_back({side, cpu::render_footprint(job), bytes_in(DecoderKind::kEngines),
                                bytes_in(DecoderKind::kCores)});
  };
  workload.source->sample(plan.slot, {take, note_fault, cancelled});
  if (!is_sized && !first_fault.empty()) throw DataError(first_fault);
}

Decoder choose_decoder(const RecordWorkload& workload, DeviceKind device) {
  Decoder chosen = Decoder::kAuto;
  for (const ImagePlan& plan : workload.program.images) {
    const Decoder asked = plan.feature.decoder;
    if (asked == Decoder::kAuto || asked == Decoder::kHost) continue;
    if (device == DeviceKind::kCpu) {
      refuse_column(plan.feature.name,
                    "its decoder needs a GPU, but the loader's device is the CPU");
    }
    if (chosen != Decoder::kAuto && chosen != asked) {
      refuse_column(plan.feature.name,
                    "a loader cannot use both the 'hardware' and 'cuda' decoders");
    }
    chosen = asked;
  }
  const bool is_worth_starting = std::ranges::any_of(
      workload.samples, [](const auto& sample) { return sample.core_bytes.has_value(); });
  if (device == DeviceKind::kCpu || (chosen == Decoder::kAuto && !is_worth_starting))
    return Decoder::kHost;
  return chosen;
}

}  // namespace

RecordWorkload::RecordWorkload(Dataset data, const std::vector<Feature>& features,
                               const LoaderOptions& options, const WaitHooks& hooks)
    : dataset(std::move(data)),
      catalog(*dataset.catalog()),
      rows(dataset.size()),
      program(features, {catalog.columns(), catalog.caveat()}, program_options(options, rows)),
      source(as_table(dataset) != nullptr ? table_source(dataset, program.slots)
                                          : record_source(dataset, program.slots)),
      sizes(source->sizes()) {
  if (!program.images.empty()) {
    parallel_for(1, hooks.poll, [this](size_t /*index*/, const CancelFlag& cancelled) {
      for (ImagePlan& plan : program.images) sample_images(*this, plan, cancelled);
    });
  }
  decoder = choose_decoder(*this, options.device);
}

std::vector<size_t> RecordWorkload::columns() const {
  std::vector<size_t> numbers;
  numbers.reserve(program.slots.size());
  for (const Slot& slot : program.slots) numbers.push_back(slot.column);
  return numbers;
}

Bytes encoded_image(const Cell& value) {
  if (value.is_null != 0) throw Malformed("the image is missing");
  return value.as_string();
}

}  // namespace stoker
