#include "loader/records/batch_draft.h"
#include "loader/records/decode_gate.h"
#include "loader/records/record_budget.h"

// How a `RecordBudget` measures a layout, and grows it within limits.
namespace stoker {
namespace {

/// The engines' buffers grow with the square of the side, so rare larger images go to the host.
constexpr uint64_t kUsualSide = 1024;

/// What keeps a decoder busy. Large images do so with fewer in a call.
struct Feeding {
  uint64_t call_images;
  uint64_t call_bytes;
  uint32_t calls;
  uint32_t threads;
};

Feeding feeding_of(const DecoderShape& shape) {
  if (shape.kind == DecoderKind::kEngines) return {128, 192 * kMiB, 2, 4};
  return {48, 48 * kMiB, 6, 8};
}

/// The size, no greater than `most`, of equal parts of a batch.
uint64_t even_part(uint64_t batch_rows, uint64_t most) {
  return divide_up(batch_rows, divide_up(batch_rows, most));
}

}  // namespace

void RecordBudget::measure_decoders(RecordLayout& layout) const {
  DecoderShape& shape = layout.decoder;
  const TypicalImage typical(workload_, shape.kind);
  // The cores keep an image's planes beside its RGB, but only for the crop.
  const uint64_t usual_side = std::min(shape.side, kUsualSide);
  const uint64_t largest = shape.kind == DecoderKind::kCores
                               ? std::max(typical.most_bytes, 6 * usual_side * usual_side)
                               : shape.side * (3 * shape.side + 16);
  shape.images = std::min(even_part(workload_.program.scalars.batch_rows, layout.chunk_rows),
                          DecoderShape::kMostImages);
  shape.image_room = shape.images * typical.bytes / 8 * 9 + largest;
  layout.need.device +=
      shape.code_bytes() + shape.library_bytes() + layout.decoders * shape.scratch_bytes();
  layout.other_host_bytes += shape.host_bytes();
}

uint64_t RecordBudget::reading_bytes(const RecordLayout& layout, const Facts& facts) const {
  const RowSource& source = *workload_.source;
  return layout.fetch_room + layout.lanes * source.lane_bytes(facts.reading) +
         layout.workers * source.thread_bytes(facts.reading);
}

void RecordBudget::measure(RecordLayout& layout, const Facts& facts) const {
  const RecordProgram& program = workload_.program;
  const RowSizes& sizes = workload_.sizes;
  const bool on_gpu = options_.device == DeviceKind::kCuda;
  const uint64_t granularity = on_gpu ? 2 * kMiB : 4 * kKiB;
  const DenseLayout dense(program, program.scalars.batch_rows);

  layout.annex_bytes = annex_for(layout.list_room, granularity);
  // An annex waits for the caller's work with its slab, so there must be one.
  layout.slab_bytes =
      round_up(std::max<uint64_t>(dense.bytes + (layout.annex_bytes > 0 ? 0 : layout.list_room), 1),
               granularity);
  layout.need.device =
      layout.slabs * (layout.slab_bytes + layout.annex_bytes) + (on_gpu ? 2 * granularity : 0);
  layout.other_host_bytes = program.images.empty() ? 0 : layout.workers * DecodeGate::kEachThread;
  if (layout.decoders > 0) measure_decoders(layout);

  // Records stay until their images are decoded, which a GPU does many at a time.
  const uint64_t waiting = layout.decoders > 0 ? layout.decoder.images * sizes.mean / 4 * 5 : 0;
  layout.read_bytes = round_up(waiting + (sizes.is_random_access ? sizes.large : 0), 256);
  if (!sizes.is_random_access) {
    layout.feeds = workload_.source->feeds(layout.lanes);
    layout.window_room =
        facts.heap_bytes(layout.window_rows, sizes) + layout.lanes * sizes.lane_slack;
    if (sizes.is_bounded)
      layout.window_room =
          std::min({layout.window_room, sizes.total, layout.window_rows * sizes.large});
    layout.window_bytes =
        RowWindow::footprint(layout.window_rows * sizes.handle_bytes, layout.window_room);
  }
  for (const ImagePlan& image : program.images) {
    if (on_gpu) layout.row_bytes = std::max(layout.row_bytes, round_up(image.row_bytes(), 256));
  }
  layout.draft_bytes = BatchDraft::footprint(program, layout.list_room, on_gpu);
  layout.pinned_bytes =
      layout.decoders > 0 ? round_up(layout.workers * layout.read_bytes, granularity) : 0;
  layout.worker_bytes = layout.row_bytes + (layout.decoders > 0 ? 0 : layout.read_bytes);
  layout.arena_bytes =
      round_up(layout.windows * layout.window_bytes + layout.slabs * layout.draft_bytes +
                   layout.workers * layout.worker_bytes,
               4 * kKiB);
  layout.need.host = layout.arena_bytes + layout.pinned_bytes + layout.other_host_bytes +
                     layout.decode_room + reading_bytes(layout, facts);
  if (!on_gpu) layout.need.device = layout.need.host += layout.need.device;
}

RecordLayout RecordBudget::smallest(const Geometry& geometry, const Facts& facts) const {
  RecordLayout layout;
  layout.lanes = geometry.places;
  const bool needs_no_window = workload_.sizes.is_random_access;
  layout.window_rows = options_.shuffle  ? geometry.window_rows
                       : needs_no_window ? kMostWindowRows
                                         : 1;
  layout.list_room = facts.list_room;
  layout.fetch_room = workload_.source->demand(layout.lanes).least_room();
  layout.decode_room = facts.decode_room;
  if (workload_.decoder != Decoder::kHost) {
    const bool on_cores = workload_.decoder != Decoder::kHardware;
    layout.decoder.kind = on_cores ? DecoderKind::kCores : DecoderKind::kEngines;
    layout.decoder.engines = facts.engines;
    const TypicalImage typical(workload_, layout.decoder.kind);
    layout.decoder.side = typical.median_side;
    // Unless a decoder is named, large images go to the host if the budget has no room for them.
    const bool is_optional = workload_.decoder == Decoder::kAuto &&
                             (typical.share == 0 || typical.median_side > kUsualSide);
    layout.decoders = is_optional ? 0 : 1;
  }
  measure(layout, facts);
  return layout;
}

uint64_t RecordBudget::best_chunk_rows(const RecordLayout& layout, uint32_t threads) const {
  constexpr uint64_t kImagesOnHost = 8;
  const uint64_t rows = workload_.program.scalars.batch_rows;
  if (workload_.program.images.empty())
    return 1 + workload_.sizes.chunk_bytes / workload_.sizes.mean;
  if (layout.decoders == 0) return std::clamp<uint64_t>(rows / threads, 1, kImagesOnHost);
  const TypicalImage typical(workload_, layout.decoder.kind);
  // One thread decodes those of a chunk's images that the GPU does not.
  const auto most = static_cast<uint64_t>(2 * kImagesOnHost / std::max(1 - typical.share, 1e-3));
  const Feeding feeding = feeding_of(layout.decoder);
  return std::min({most, divide_up(feeding.call_bytes, typical.bytes), feeding.call_images});
}

uint32_t RecordBudget::most_threads() const {
  const uint64_t worth = workload_.program.images.empty()
                             ? workload_.rows * workload_.sizes.mean / kMiB
                             : workload_.rows / 4;
  return options_.threads.value_or(static_cast<uint32_t>(std::min<uint64_t>(
      default_threads(!workload_.sizes.is_random_access && workload_.source->demand(1).streams > 0),
      1 + worth)));
}

// Spends the limits a step at a time, on what helps speed most first.
RecordLayout RecordBudget::grown(RecordLayout layout, const Facts& facts, const Limits& limits,
                                 bool is_enough) const {
  const auto grow = [&](auto member, uint64_t goal) {
    grow_within(layout, member, goal, [&](RecordLayout& larger) {
      measure(larger, facts);
      return limits.holds(larger.need);
    });
  };
  const auto workers = [](RecordLayout& l) -> auto& { return l.workers; };
  const auto slabs = [](RecordLayout& l) -> auto& { return l.slabs; };
  const auto windows = [](RecordLayout& l) -> auto& { return l.windows; };
  const auto window_rows = [](RecordLayout& l) -> auto& { return l.window_rows; };
  const auto chunk_rows = [](RecordLayout& l) -> auto& { return l.chunk_rows; };
  const auto decoders = [](RecordLayout& l) -> auto& { return l.decoders; };
  const auto side = [](RecordLayout& l) -> auto& { return l.decoder.side; };
  const auto decode_room = [](RecordLayout& l) -> auto& { return l.decode_room; };
  const auto fetch_room = [](RecordLayout& l) -> auto& { return l.fetch_room; };

  const uint64_t fetching = is_enough ? 0 : workload_.source->demand(layout.lanes).best_room();
  const TypicalImage typical(workload_, layout.decoder.kind);
  grow(decoders, workload_.decoder != Decoder::kHost && typical.share > 0 ? 1 : 0);

  const uint64_t mean = workload_.sizes.mean + workload_.sizes.handle_bytes;
  const uint64_t batch_rows = workload_.program.scalars.batch_rows;
  const bool has_images = !workload_.program.images.empty();
  const bool has_decoders = layout.decoders > 0;
  const uint32_t threads = most_threads();
  const uint64_t chunk = even_part(batch_rows, best_chunk_rows(layout, threads));
  const Feeding feeding = feeding_of(layout.decoder);
  const uint32_t calls = has_decoders && workload_.rows > chunk ? feeding.calls : 0;
  const uint64_t in_order = options_.shuffle || facts.census
                                ? 0
                                : std::min(workload_.rows, std::max(8 * kMiB / mean, 2 * chunk));
  const uint64_t large_side = has_decoders ? typical.large_side : 0;
  const uint64_t steps = divide_up(workload_.rows, batch_rows);

  grow(side, std::min(large_side, kUsualSide));
  grow(window_rows, in_order / 8);
  grow(chunk_rows, chunk / 4);
  grow(workers, std::min(threads, 2U));
  grow(fetch_room, std::min(fetching, first_claim_of_fetching(limits)));
  grow(chunk_rows, chunk);
  grow(decoders, std::min({layout.workers, calls, 2U}));
  grow(workers, has_decoders ? std::min(threads, feeding.threads) : threads);
  grow(side, large_side);
  grow(windows, std::min<uint64_t>(2, divide_up(workload_.rows, layout.window_rows)));
  grow(slabs, 3);
  grow(decoders, std::min(layout.workers, calls));
  if (is_enough) return layout;
  grow(fetch_room, fetching);
  grow(window_rows, in_order);
  grow(side, has_decoders ? kUsualSide : 0);
  // Small batches keep the threads busy only if there are many in flight.
  const uint64_t chunks = divide_up(batch_rows, layout.chunk_rows);
  grow(slabs, std::min(steps, std::max<uint64_t>(4, 2 * (has_decoders ? 4 : threads) / chunks)));
  grow(workers, std::min<uint64_t>(threads, layout.slabs * chunks + layout.feeds));
  grow(decode_room, has_images ? std::max(256 * kMiB, layout.workers * layout.decode_room) : 0);
  return layout;
}

RecordLayout RecordBudget::layout(uint32_t squeezes) const {
  RecordLayout layout = layout_;
  for (uint32_t i = 0; i < squeezes; ++i) {
    layout = grown(smallest(geometry_, facts_), facts_, {layout.need.device / 4 * 3, limits_.host},
                   false);
  }
  layout.chunk_rows = even_part(workload_.program.scalars.batch_rows, layout.chunk_rows);
  layout.reading = facts_.reading;
  return layout;
}

}  // namespace stoker
