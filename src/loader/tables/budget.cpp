#include "loader/tables/budget.h"

#include <algorithm>

#include "base/text.h"
#include "features/vocabulary_layout.h"
#include "formats/snappy_blocks.h"
#include "kernels/pages/indexed_page.h"
#include "loader/feeders/list_feeder.h"
#include "loader/records/row_geometry.h"
#include "loader/records/values/list_room.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// A value and a null flag for each column, a row number, and a place in the permutation. The last
/// two always count, so that the order depends neither on the device nor on a `RowIndex`.
uint64_t window_row_bytes(const Workload& workload) {
  uint64_t bytes = 9 + 4 + workload.spread.mean * 5 / 4;
  for (const SourceColumn& source : workload.program.sources) {
    if (source.column) bytes += source.row_size() + 1;
  }
  return bytes;
}

/// Whether a window is too large for a core's cache, and no column would keep other threads
/// waiting.
bool suits_whole_columns(const Workload& workload, const BackendShape& shape) {
  if (!shape.shuffled || workload.has_lists() || workload.survey.is_remote) return false;
  double total = 0;
  double heaviest = 0;
  for (size_t i = 0; i < workload.program.sources.size(); ++i) {
    const double bytes =
        workload.survey.columns[i].stored_bytes_per_row + workload.program.sources[i].row_size();
    total += bytes;
    heaviest = std::max(heaviest, bytes);
  }
  return shape.window_rows * window_row_bytes(workload) >= 4 * kMiB &&
         heaviest * shape.workers <= total;
}

BlockUse block_use(const Workload& workload, const Layout& layout, size_t source) {
  const BackendShape& shape = layout.shape;
  // Lists wait longer for the GPU than for the host, unless a third window hides that.
  const bool lacks_windows =
      shape.windows < std::min<uint64_t>(3, divide_up(workload.rows, shape.window_rows));
  if (workload.program.sources[source].is_list && lacks_windows) return BlockUse::kNone;
  // A block that two windows share is read for each. That pays sooner if it is well compressed,
  // since the host is then slow to decompress it.
  const ColumnSurvey& column = workload.survey.columns[source];
  const uint64_t rows = shape.window_rows / layout.lanes / layout.columns[source].stripes;
  const double blocks =
      column.stored_bytes_per_row * static_cast<double>(rows) / SnappyBlocks::kBytes;
  return blocks >= (column.compression < 0.9 ? 0.5 : 4) ? BlockUse::kAll : BlockUse::kDictionaries;
}

}  // namespace

Budget::Budget(const Workload& workload, const LoaderOptions& options)
    : workload_(workload),
      options_(options),
      known_(workload.survey.footprints()),
      may_take_pages_(options.device != DeviceKind::kCpu &&
                      std::ranges::any_of(workload.survey.columns,
                                          [](const ColumnSurvey& column) {
                                            return column.whole_page.has_value();
                                          })),
      may_take_blocks_(options.device != DeviceKind::kCpu) {
  if (options.shuffle && workload.features.reads_lists())
    row_sizes_ = table_source(workload.dataset, workload.features.slots)->sizes();
  settle_or_explain({std::nullopt, known_, {workload.features, workload.spread}},
                    options.measures_rows ? Occasion::kStart : Occasion::kEstimate);
}

void Budget::adopt(const Geometry& geometry) {
  Facts facts = facts_;
  facts.adopted = geometry;
  settle_or_explain(facts, Occasion::kEstimate);
}

void Budget::cover(const Shortfall& shortfall) {
  if (dynamic_cast<const PageRefusal*>(&shortfall) != nullptr) {
    may_take_pages_ = false;
    return settle(facts_);
  }
  if (dynamic_cast<const BlockRefusal*>(&shortfall) != nullptr) {
    may_take_blocks_ = false;
    return settle(facts_);
  }
  Facts facts = facts_;
  const auto* const chunk = dynamic_cast<const parquet::ChunkShortfall*>(&shortfall);
  if (chunk != nullptr) {
    known_.at(chunk->column).cover(chunk->wanted);
    facts.footprints[chunk->column].cover(chunk->wanted.with_margin());
  } else {
    facts.room.enlarge(dynamic_cast<const RoomShortfall&>(shortfall), workload_.features,
                       workload_.spread, layout_.shape.heap_bytes);
  }
  settle_or_explain(facts, chunk == nullptr ? Occasion::kOutgrown : Occasion::kStart);
}

void Budget::settle_or_explain(Facts facts, Occasion occasion) {
  const auto settles = [&] { return is_affordable([&] { settle(facts); }); };
  if (settles()) return;
  // Tries again with no margins, and so that the error's budget covers what is yet to be read.
  const std::vector<parquet::Footprint> found = workload_.resurvey(kThoroughSurvey).footprints();
  for (size_t i = 0; i < found.size(); ++i) known_[i].cover(found[i]);
  facts.footprints = known_;
  if (settles()) return;
  if (!workload_.has_lists()) return settle(facts);
  const auto take_census = [&] {
    return Census(workload_.dataset, workload_.survey.segments, workload_.features.slots, false);
  };
  for (const RowRoom& room : facts.room.last_resorts(workload_.features, workload_.spread,
                                                     workload_.rows, occasion, take_census)) {
    facts.room = room;
    if (settles()) return;
  }
  settle(facts);
}

// Half of the memory goes to places and an eighth to a window. The rest is for a second window
// and batches, whose size must not change the order.
Geometry Budget::default_geometry(uint64_t memory) const {
  if (!options_.shuffle) return {};
  if (row_sizes_) return row_geometry(*row_sizes_, workload_.rows, 1, false, options_, memory);
  constexpr uint64_t kFewestRowsInPlace = 8192;
  constexpr uint64_t kMostDefaultRows = 1 << 24;
  uint64_t place_bytes = 1;
  for (const parquet::Footprint& footprint : workload_.survey.footprints()) {
    place_bytes += footprint.dictionary + footprint.pages;
  }
  const uint64_t affordable = memory / 8 / window_row_bytes(workload_);
  const uint64_t wanted = options_.shuffle_rows.value_or(std::min(affordable, kMostDefaultRows));
  const uint64_t rows = std::clamp<uint64_t>(std::min(wanted, workload_.rows), 1, kMostWindowRows);
  // A window that holds every row mixes fully, so places then only spread the work.
  const uint64_t useful = rows >= workload_.rows ? rows / kFewestRowsInPlace : rows;
  const uint64_t places =
      std::clamp<uint64_t>(std::min(memory / 2 / place_bytes, useful), 1, kMostPlaces);
  return {rows, static_cast<uint32_t>(places)};
}

void Budget::measure_lists(Layout& layout) const {
  constexpr double kSmallestStripe = 2 * kMiB;
  constexpr uint64_t kLongRowsInBlock = 8;
  BackendShape& shape = layout.shape;
  const std::vector<ColumnSurvey>& surveys = workload_.survey.columns;
  const double stored_bytes = 1 + workload_.stored_bytes_per_row();
  const uint64_t lane_rows = divide_up(shape.window_rows, layout.lanes);
  shape.stash_room = stash_room(workload_.features, layout.room.list_room);
  shape.heap_bytes =
      workload_.has_lists() ? layout.room.heap_bytes(shape.window_rows, workload_.spread) : 0;
  layout.columns.assign(surveys.size(), {});
  for (size_t i = 0; i < surveys.size(); ++i) {
    if (!workload_.program.sources[i].is_list) continue;
    Layout::Column& column = layout.columns[i];
    const double stored = surveys[i].stored_bytes_per_row;
    const double threads =
        std::min<double>(stored / stored_bytes * shape.workers / layout.lanes, layout.most_stripes);
    const double parts = stored * static_cast<double>(lane_rows) / kSmallestStripe;
    column.stripes = static_cast<uint32_t>(std::max(std::min(threads + 0.5, parts), 1.0));
    // A turn costs a dictionary, and reads the others' pages again, so they are as few as will do.
    if (4 * parts >= 1 && layout.most_stripes > 2) {
      column.turns = static_cast<uint32_t>(
          std::clamp<double>(std::ceil(threads / column.stripes), 1, shape.windows));
    }
    if (2 * surveys[i].mean.values > kPieceRows) {
      column.heap_block = std::min(divide_up(lane_rows, column.stripes), kLongRowsInBlock) *
                          static_cast<uint64_t>(workload_.heap_bytes(i));
    }
    shape.heap_bytes +=
        uint64_t{layout.lanes} * column.stripes * (column.heap_block + 2 * ListFeeder::kAlignment);
  }
}

void Budget::measure(Layout& layout) const {
  measure_lists(layout);
  const Program& program = workload_.program;
  const bool on_cpu = options_.device == DeviceKind::kCpu;
  const BackendShape& shape = layout.shape;
  const BackendNeeds needs = on_cpu ? cpu_needs(program, shape) : cuda_needs(program, shape);

  layout.annex_bytes = annex_for(layout.room.list_room, needs.granularity);
  layout.slab_list_bytes = layout.annex_bytes > 0 ? 0 : layout.room.list_room;
  // An annex waits for the caller's work with its slab, so there must be one.
  layout.slab_bytes = round_up(
      std::max<uint64_t>(layout.slab_batches * program.batch_bytes + layout.slab_list_bytes, 1),
      needs.granularity);
  layout.scratch_offset = layout.dictionaries_offset =
      shape.windows * WindowLayout(program, shape.window_rows, shape.heap_bytes).bytes;
  uint64_t cursor_host_bytes = 0;
  layout.thread_allowance = 0;
  for (size_t i = 0; i < layout.footprints.size(); ++i) {
    const parquet::Footprint& footprint = layout.footprints[i];
    const uint64_t cursors = uint64_t{layout.lanes} * layout.columns[i].cursors();
    const std::optional<WholePage>& page = workload_.survey.columns[i].whole_page;
    uint64_t& page_slot = layout.columns[i].page_slot;
    if (shape.takes_pages && page) page_slot = round_up(pages::IndexedPage::kept_bytes(*page), 256);
    if (may_take_blocks_) layout.columns[i].block_use = block_use(workload_, layout, i);
    layout.scratch_offset += cursors * (footprint.dictionary_slot() + page_slot);
    cursor_host_bytes += cursors * (footprint.pages + TableCursor::kBytes);
    layout.thread_allowance = std::max(layout.thread_allowance, footprint.thread);
  }
  layout.arena_bytes = round_up(layout.scratch_offset + needs.device_bytes, needs.granularity);
  layout.pinned_bytes = round_up(needs.pinned_bytes, needs.granularity);

  layout.need.device = layout.arena_bytes + shape.slabs * (layout.slab_bytes + layout.annex_bytes) +
                       needs.driver_bytes;
  layout.need.host = layout.pinned_bytes + layout.fetch_room + cursor_host_bytes +
                     shape.workers * (layout.thread_allowance + sizeof(parquet::Workspace));
  if (on_cpu) layout.need.device = layout.need.host += layout.need.device;
}

Layout Budget::smallest(const Geometry& geometry, const Facts& facts) const {
  constexpr uint64_t kFewestWindowRows = 1024;
  constexpr uint64_t kSmallestHeap = 64 * kKiB;
  const uint64_t fewest =
      std::min(kFewestWindowRows, 1 + kSmallestHeap / facts.room.window_bytes_per_row);
  Layout layout;
  layout.shape.shuffled = options_.shuffle;
  layout.shape.window_rows =
      options_.shuffle ? geometry.window_rows : std::clamp<uint64_t>(workload_.rows, 1, fewest);
  layout.lanes = geometry.places;
  layout.footprints = facts.footprints;
  layout.room = facts.room;
  if (const Census* const census = facts.room.census.get()) {
    const uint64_t rows = layout.shape.window_rows;
    layout.room.fit(workload_.features, workload_.spread, geometry, rows,
                    workload_.most_heap_bytes(*census, rows, layout.lanes));
  }
  layout.fetch_room = workload_.survey.demand(layout.lanes).least_room();
  measure(layout);
  return layout;
}

uint32_t Budget::most_workers() const {
  if (options_.threads) return *options_.threads;

  constexpr uint64_t kValuesWorthAThread = 1 << 17;
  const uint64_t values = workload_.program.sources.size() + workload_.spread.mean / 4;
  const uint64_t worth = 1 + workload_.rows * values / kValuesWorthAThread;
  return static_cast<uint32_t>(
      std::min<uint64_t>(default_threads(workload_.survey.is_remote), worth));
}

// Spends the limits a step at a time, on what helps speed most first.
Layout Budget::grown(Layout layout, const Limits& limits) const {
  const auto grow = [&](auto member, uint64_t goal) {
    grow_within(layout, member, goal, [&](Layout& larger) {
      measure(larger);
      return limits.holds(larger.need);
    });
  };
  const auto workers = [](Layout& l) -> auto& { return l.shape.workers; };
  const auto windows = [](Layout& l) -> auto& { return l.shape.windows; };
  const auto window_rows = [](Layout& l) -> auto& { return l.shape.window_rows; };
  const auto slabs = [](Layout& l) -> auto& { return l.shape.slabs; };
  const auto slab_batches = [](Layout& l) -> auto& { return l.slab_batches; };
  const auto buffering = [](Layout& l) -> auto& { return l.shape.buffering; };
  const auto fetch_room = [](Layout& l) -> auto& { return l.fetch_room; };
  const auto takes_pages = [](Layout& l) -> auto& { return l.shape.takes_pages; };
  const auto overlaps = [](Layout& l) -> auto& { return l.shape.overlaps; };
  const auto whole_columns = [](Layout& l) -> auto& { return l.shape.whole_columns; };
  const auto most_stripes = [](Layout& l) -> auto& { return l.most_stripes; };
  const auto vocabulary_room = [](Layout& l) -> auto& { return l.shape.vocabulary_room; };

  const uint64_t fetching = workload_.survey.demand(layout.lanes).best_room();
  const Program& program = workload_.program;
  const uint32_t threads = most_workers();
  // Without shuffling, more than this no longer makes threads or dictionaries work better.
  constexpr uint64_t kWindowBytes = 32 * kMiB;
  const bool is_tight = layout.room.census != nullptr;
  const uint64_t rows = options_.shuffle || is_tight
                            ? 0
                            : std::min(workload_.rows, kWindowBytes / window_row_bytes(workload_));
  // Small batches share a slab, and a launch. Keeping one then pins no more than the slab.
  const auto batches_in = [&](uint64_t bytes) {
    if (!program.keys.empty()) return uint64_t{1};
    return std::min(bytes / program.batch_bytes, divide_up(workload_.rows, program.batch_rows));
  };
  const bool on_cpu = options_.device == DeviceKind::kCpu;
  const uint64_t largest_slab =
      (program.batch_bytes + kMostPinnedBeyondBatch) / (2 * kMiB) * (2 * kMiB);
  const auto window_count = [&] { return divide_up(workload_.rows, layout.shape.window_rows); };
  const bool is_large = workload_.rows * window_row_bytes(workload_) > 16 * kMiB;

  grow(window_rows, rows / 16);
  // On the CPU fetching may take all that is left, and each thread waits for requests of its own.
  grow(workers, std::min(threads, on_cpu && workload_.survey.is_remote ? 8U : 2U));
  grow(fetch_room, std::min(fetching, first_claim_of_fetching(limits)));
  grow(windows, std::min<uint64_t>(2, window_count()));
  grow(takes_pages, may_take_pages_ ? 1 : 0);
  grow(slab_batches, batches_in(2 * kMiB));
  grow(slabs, 3);
  grow(window_rows, rows / 4);
  // Whole pages cost the host so little that too many threads would only wait for each other.
  constexpr uint64_t kPageBytesWorthAThread = 320 * kKiB;
  const auto window_bytes =
      static_cast<uint64_t>(workload_.stored_bytes_per_row()) * layout.shape.window_rows;
  const uint64_t worth = std::clamp<uint64_t>(window_bytes / kPageBytesWorthAThread + 1, 4, 12);
  const bool is_light = layout.shape.takes_pages && options_.shuffle && !options_.threads &&
                        !workload_.survey.is_remote && !workload_.has_lists();
  grow(workers, is_light ? std::min<uint64_t>(threads, worth) : threads);
  grow(fetch_room, fetching);
  grow(whole_columns, on_cpu && suits_whole_columns(workload_, layout.shape) ? 1 : 0);
  grow(vocabulary_room, VocabularyLayout(program, UINT64_MAX).bytes());
  grow(buffering, is_large ? 1 : 0);
  grow(slab_batches, on_cpu ? 0 : batches_in(largest_slab));
  grow(overlaps, is_large && layout.shape.takes_pages ? 1 : 0);
  grow(buffering, is_large ? BackendShape::kMostBuffering - 1 : 0);
  grow(window_rows, on_cpu ? rows : rows / 4 * 3);
  // Remote files are fetched for one cursor a column and lane.
  grow(most_stripes, workload_.survey.is_remote || is_tight ? 1 : threads);
  grow(windows, std::min<uint64_t>(3, window_count()));
  grow(overlaps, is_large && !on_cpu ? 1 : 0);
  grow(slabs, 4);
  grow(buffering, is_large ? BackendShape::kMostBuffering : 0);
  grow(window_rows, rows);
  grow(slabs, on_cpu ? 4 : 8);
  return layout;
}

void Budget::settle(const Facts& facts) {
  const auto least_for = [&](uint64_t memory) {
    return smallest(facts.adopted.value_or(default_geometry(memory)), facts);
  };
  const uint64_t nominal = options_.memory.value_or(kDefaultMemory);
  Layout with_three = least_for(nominal);
  with_three.shape.slabs = 3;
  measure(with_three);
  const Limits limits = choose_limits(options_, with_three.need,
                                      workload_.survey.demand(with_three.lanes).best_room());
  require_room(
      options_, limits, [&](uint64_t memory) { return least_for(memory).need; },
      [&](uint64_t memory) {
        const Layout least = least_for(memory);
        return concat("Two batches take ", format_bytes(2 * (least.slab_bytes + least.annex_bytes)),
                      ", dictionaries ",
                      format_bytes(least.scratch_offset - least.dictionaries_offset),
                      " and the window of rows ", format_bytes(least.dictionaries_offset));
      });
  if (workload_.features.has_lists() &&
      least_for(nominal).dictionaries_offset > ListSpan::kLargestWindow) {
    throw std::invalid_argument(concat("a window of lists is limited to ",
                                       format_bytes(ListSpan::kLargestWindow),
                                       ": pass a smaller shuffle_rows"));
  }
  layout_ = grown(least_for(nominal), limits);
  limits_ = limits;
  geometry_ = facts.adopted.value_or(default_geometry(nominal));
  facts_ = facts;
  facts_.room = layout_.room;
}

Layout Budget::layout(uint32_t squeezes) const {
  Layout layout = layout_;
  for (uint32_t i = 0; i < squeezes; ++i) {
    layout = grown(smallest(geometry_, facts_), {layout.need.device / 4 * 3, limits_.host});
  }
  return layout;
}

}  // namespace stoker
