#include "loader/budget.h"

#include <algorithm>

#include "base/text.h"
#include "base/threads.h"
#include "formats/parquet/column_cursor.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// A value and a null flag for each column, a row number, and a place in the permutation. The last
/// two always count, so that the order depends neither on the device nor on a `RowIndex`.
uint64_t window_row_bytes(const Program& program) {
  uint64_t bytes = 9 + 4;
  for (const SourceColumn& source : program.sources) {
    if (source.column) bytes += size_of(source.dtype) + 1;
  }
  return bytes;
}

}  // namespace

Budget::Budget(const Workload& workload, const LoaderOptions& options)
    : workload_(workload), options_(options), known_(workload.survey.footprints) {
  settle_or_explain(std::nullopt, known_);
}

void Budget::adopt(const Geometry& geometry) { settle_or_explain(geometry, layout_.footprints); }

void Budget::cover(const parquet::Shortfall& shortfall) {
  const parquet::Footprint& wanted = shortfall.wanted;
  known_.at(shortfall.column).cover(wanted);
  // The margin keeps slowly growing pages from costing a restart each.
  Footprints footprints = layout_.footprints;
  footprints[shortfall.column].cover(
      {wanted.dictionary / 8 * 9 + 8, wanted.pages / 8 * 9 + 8, wanted.thread / 8 * 9 + 8});
  settle_or_explain(adopted_, footprints);
}

void Budget::settle_or_explain(const std::optional<Geometry>& adopted,
                               const Footprints& footprints) {
  try {
    settle(adopted, footprints);
  } catch (const BudgetError&) {
    // Tries again with no margins, and so that the error's budget covers what is yet to be read.
    const Footprints found = workload_.resurvey(kThoroughSurvey).footprints;
    for (size_t i = 0; i < found.size(); ++i) known_[i].cover(found[i]);
    settle(adopted, known_);
  }
}

// Half of the memory goes to places and an eighth to a window. The rest is for a second window
// and batches, whose size must not change the order.
Geometry Budget::default_geometry(uint64_t memory) const {
  if (!options_.shuffle) return {};
  constexpr uint64_t kFewestRowsInPlace = 8192;
  constexpr uint64_t kMostDefaultRows = 1 << 24;
  uint64_t place_bytes = 1;
  for (const parquet::Footprint& footprint : workload_.survey.footprints) {
    place_bytes += footprint.dictionary + footprint.pages;
  }
  const uint64_t affordable = memory / 8 / window_row_bytes(workload_.program);
  const uint64_t wanted = options_.shuffle_rows.value_or(std::min(affordable, kMostDefaultRows));
  const uint64_t rows = std::clamp<uint64_t>(std::min(wanted, workload_.rows), 1, kMostWindowRows);
  // A window that holds every row mixes fully, so places then only spread the work.
  const uint64_t useful = rows >= workload_.rows ? rows / kFewestRowsInPlace : rows;
  const uint64_t places =
      std::clamp<uint64_t>(std::min(memory / 2 / place_bytes, useful), 1, kMostPlaces);
  return {rows, static_cast<uint32_t>(places)};
}

void Budget::measure(Layout& layout) const {
  const Program& program = workload_.program;
  const bool on_cpu = options_.device == DeviceKind::kCpu;
  const BackendShape& shape = layout.shape;
  const BackendNeeds needs = on_cpu ? cpu_needs(program, shape) : cuda_needs(program, shape);

  uint64_t lane_host_bytes = 0;
  layout.lane_dictionary_bytes = layout.thread_allowance = 0;
  for (const parquet::Footprint& footprint : layout.footprints) {
    layout.lane_dictionary_bytes += dictionary_slot(footprint);
    lane_host_bytes += footprint.pages + sizeof(parquet::ColumnCursor);
    layout.thread_allowance = std::max(layout.thread_allowance, footprint.thread);
  }
  layout.slab_bytes = round_up(layout.slab_batches * program.batch_bytes, needs.granularity);
  layout.dictionaries_offset = shape.windows * WindowLayout(program, shape.window_rows).bytes;
  layout.scratch_offset = layout.dictionaries_offset + layout.lanes * layout.lane_dictionary_bytes;
  layout.arena_bytes = round_up(layout.scratch_offset + needs.device_bytes, needs.granularity);
  layout.pinned_bytes = round_up(needs.pinned_bytes, needs.granularity);

  layout.device_bytes = layout.arena_bytes + shape.slabs * layout.slab_bytes + needs.driver_bytes;
  layout.host_bytes = layout.pinned_bytes + layout.lanes * lane_host_bytes +
                      shape.workers * (layout.thread_allowance + sizeof(parquet::Workspace));
  if (on_cpu) layout.device_bytes = layout.host_bytes += layout.device_bytes;
}

Layout Budget::smallest(const Geometry& geometry, const Footprints& footprints) const {
  constexpr uint64_t kFewestWindowRows = 1024;
  Layout layout;
  layout.shape.shuffled = options_.shuffle;
  layout.shape.window_rows = options_.shuffle
                                 ? geometry.window_rows
                                 : std::clamp<uint64_t>(workload_.rows, 1, kFewestWindowRows);
  layout.lanes = geometry.places;
  layout.footprints = footprints;
  measure(layout);
  return layout;
}

uint32_t Budget::most_workers() const {
  if (options_.threads) return *options_.threads;
  constexpr uint64_t kMostByDefault = 16;
  constexpr uint64_t kValuesWorthAThread = 1 << 17;
  uint64_t cores = usable_cores();
  if (cores > 4) --cores;  // For the caller.
  const uint64_t worth =
      1 + workload_.rows * workload_.program.sources.size() / kValuesWorthAThread;
  return static_cast<uint32_t>(std::min({cores, kMostByDefault, worth}));
}

// Spends the limits a step at a time, on what helps speed most first.
Layout Budget::grown(Layout layout, const Limits& limits) const {
  const auto grow = [&](auto member, uint64_t goal) {
    while (member(layout) < goal) {
      Layout larger = layout;
      auto& size = member(larger);
      size = static_cast<std::remove_reference_t<decltype(size)>>(
          std::min<uint64_t>(goal, size + std::max<uint64_t>(size / 4, 1)));
      measure(larger);
      if (larger.device_bytes > limits.device || larger.host_bytes > limits.host) return;
      layout = std::move(larger);
    }
  };
  const auto workers = [](Layout& l) -> auto& { return l.shape.workers; };
  const auto windows = [](Layout& l) -> auto& { return l.shape.windows; };
  const auto window_rows = [](Layout& l) -> auto& { return l.shape.window_rows; };
  const auto slabs = [](Layout& l) -> auto& { return l.shape.slabs; };
  const auto slab_batches = [](Layout& l) -> auto& { return l.slab_batches; };
  const auto buffering = [](Layout& l) -> auto& { return l.shape.buffering; };

  const Program& program = workload_.program;
  const uint32_t threads = most_workers();
  // Without shuffling, more than this no longer makes threads or dictionaries work better.
  constexpr uint64_t kWindowBytes = 32 * kMiB;
  const uint64_t rows =
      options_.shuffle ? 0 : std::min(workload_.rows, kWindowBytes / window_row_bytes(program));
  // Small batches share a slab, and a launch. Keeping one then pins no more than the slab.
  const uint64_t batches =
      std::min(2 * kMiB / program.batch_bytes, divide_up(workload_.rows, program.batch_rows));
  const auto window_count = [&] { return divide_up(workload_.rows, layout.shape.window_rows); };
  const bool is_large = workload_.rows * window_row_bytes(program) > 16 * kMiB;

  grow(window_rows, rows / 16);
  grow(workers, std::min(threads, 2U));
  grow(windows, std::min<uint64_t>(2, window_count()));
  grow(slab_batches, batches);
  grow(slabs, 3);
  grow(window_rows, rows / 4);
  grow(workers, threads);
  grow(buffering, is_large ? BackendShape::kMostBuffering - 1 : 0);
  grow(window_rows, rows);
  grow(windows, std::min<uint64_t>(3, window_count()));
  grow(slabs, 4);
  grow(buffering, is_large ? BackendShape::kMostBuffering : 0);
  grow(slabs, options_.device == DeviceKind::kCpu ? 4 : 8);
  return layout;
}

void Budget::settle(const std::optional<Geometry>& adopted, const Footprints& footprints) {
  const uint64_t nominal = options_.memory.value_or(kDefaultMemory);
  const Geometry geometry = adopted.value_or(default_geometry(nominal));
  const Layout least = smallest(geometry, footprints);

  Limits limits{nominal, nominal};
  if (!options_.memory) {
    Layout with_three = least;
    with_three.shape.slabs = 3;
    measure(with_three);
    limits.device = std::max(nominal, with_three.device_bytes);
    limits.host = std::max(limits.device, with_three.host_bytes);
  }
  limits.host = options_.host_memory.value_or(limits.host);
  if (least.device_bytes > limits.device ||
      (least.host_bytes > limits.host && !options_.host_memory)) {
    refuse(adopted, footprints);
  }
  if (least.host_bytes > limits.host) {
    throw BudgetError(concat("host_memory of ", format_bytes(limits.host), " is too small for ",
                             "this loader: pass host_memory=", least.host_bytes, " (",
                             format_bytes(least.host_bytes), ") or more"),
                      least.host_bytes);
  }
  layout_ = grown(least, limits);
  limits_ = limits;
  geometry_ = geometry;
  adopted_ = adopted;
}

void Budget::refuse(const std::optional<Geometry>& adopted, const Footprints& footprints) const {
  // More memory means a wider default shuffle, which needs more in turn, but never all of it.
  uint64_t required = options_.memory.value_or(kDefaultMemory);
  Layout least;
  while (true) {
    least = smallest(adopted.value_or(default_geometry(required)), footprints);
    const uint64_t need = std::max(least.device_bytes, options_.host_memory ? 0 : least.host_bytes);
    if (need <= required) break;
    required = round_up(need, 64 * kKiB);
  }
  throw BudgetError(
      concat("memory of ", format_bytes(options_.memory.value_or(kDefaultMemory)),
             " is too small for this loader: pass memory=", required, " (", format_bytes(required),
             ") or more. Two batches take ", format_bytes(2 * least.slab_bytes), ", dictionaries ",
             format_bytes(least.lanes * least.lane_dictionary_bytes), " and the window of rows ",
             format_bytes(least.dictionaries_offset)),
      required);
}

std::optional<Layout> Budget::squeeze(const Layout& layout) const {
  const Layout least = smallest(geometry_, layout_.footprints);
  if (layout.device_bytes <= least.device_bytes) return std::nullopt;
  return grown(least, {std::max(least.device_bytes, layout.device_bytes / 4 * 3), limits_.host});
}

}  // namespace stoker
