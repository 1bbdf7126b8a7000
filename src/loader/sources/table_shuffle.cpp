#include <algorithm>

#include "loader/sources/table_source.h"

namespace stoker {

// How widely a table is shuffled in a budget, and how much of that a pipeline keeps open.

uint64_t TableSource::stream_bytes() const {
  uint64_t bytes = 1;
  for (const ColumnEstimate& column : estimate_.columns)
    bytes += column.read_capacity.dictionary + column.read_capacity.pages;
  return bytes;
}

uint64_t TableSource::paged_stream_bytes() const {
  uint64_t bytes = 1;
  for (const ColumnEstimate& column : estimate_.columns) {
    bytes +=
        column.read_capacity.dictionary + column.whole_page.value_or(WholePage{}).content_bytes;
  }
  return bytes;
}

bool TableSource::keeps_large_pages(uint64_t memory, uint64_t streams) const {
  return std::ranges::any_of(estimate_.columns, &ColumnEstimate::has_large_pages) &&
         streams * paged_stream_bytes() <= memory / 2;
}

// Most of what small rows take is their read streams' dictionaries and pages. Images take more of
// a window.
uint64_t TableSource::streams_kept(uint64_t memory) const {
  const uint64_t share = memory / 8 * (program_.host_columns > 0 ? 3 : 4);
  if (!keeps_large_pages(memory, kFewestReadStreams)) return share / stream_bytes();
  // Large pages also take more on their way to the GPU.
  const uint64_t paged = std::max(memory / 8 * 3 / paged_stream_bytes(), kFewestReadStreams);
  return std::min(paged, share / stream_bytes());
}

bool TableSource::just_keeps_streams(uint64_t memory) const {
  return kFewestReadStreams * stream_bytes() <= memory / 8 * 7;
}

// A child buffer has an eighth to spare, and another for its null flags.
uint64_t TableSource::rows_in(uint64_t bytes, const Geometry& geometry) const {
  const uint64_t row_bytes = window_row_bytes() + device_rows.mean / 4 +
                             EpochOrder::bytes_per_row(selection(), geometry, 0);
  return std::min(bytes, OffsetLength::kLargestWindow / 2) / row_bytes;
}

double TableSource::reread_bytes(uint64_t window_rows, uint64_t streams) const {
  // Read streams in one row group share its dictionaries.
  const uint64_t groups = std::min<uint64_t>(streams, estimate_.segments.size());
  double bytes = 0;
  for (const ColumnEstimate& column : estimate_.columns) {
    const bool has_large_pages = !column.has_small_pages() && column.chunk_bytes > kCostOfASeek;
    const uint64_t seek = std::max(column.read_capacity.pages, has_large_pages ? kCostOfASeek : 0);
    bytes += column.stored_bytes_per_row * static_cast<double>(window_rows) +
             static_cast<double>(groups * column.read_capacity.dictionary + streams * seek);
  }
  return bytes;
}

// A budget that needs more passes is better refused, since the loader would seem to hang.
uint64_t TableSource::fewest_reread_rows(uint64_t streams) const {
  constexpr double kMostRereading = 64;
  const double worthwhile = reread_bytes(0, streams) / std::max(reread_bytes(1, 0), 1.0);
  const double rows = std::min(worthwhile, static_cast<double>(rows_)) / kMostRereading;
  return 1 + static_cast<uint64_t>(rows);
}

bool TableSource::is_tight(const Layout& layout) const {
  return layout.geometry.places == kFewestReadStreams && just_keeps_streams(layout.memory);
}

uint64_t TableSource::decoded_bytes() const {
  if (is_in_memory()) return 0;
  uint64_t row_bytes = device_rows.mean + host_rows.mean;
  for (const ColumnPlan& column : program_.columns)
    row_bytes += program_.inputs[column.input].column ? column.row_size() : 0;
  return rows_spanned() * row_bytes;
}

Geometry TableSource::kept_geometry(uint64_t memory) const {
  // Less of a column than this costs more to ask for than to read.
  constexpr uint64_t kFewestBytesInStream = 16 * kKiB;
  const uint64_t rows = default_rows(memory / (program_.host_columns > 0 ? 4 : 8));
  const uint64_t columns = std::ranges::count_if(
      program_.inputs, [](const Input& input) { return input.column.has_value(); });
  const uint64_t useful =
      rows * window_row_bytes() / std::max<uint64_t>(columns, 1) / kFewestBytesInStream;
  return {rows, static_cast<uint32_t>(std::min({streams_kept(memory), kMostReadStreams,
                                                std::max(useful, 2 * kFewestReadStreams)}))};
}

uint64_t TableSource::default_rows(uint64_t window_bytes) const {
  constexpr uint64_t kMostDefaultRows = 1 << 24;
  return shuffle_rows(std::min(rows_in(window_bytes, {}), kMostDefaultRows));
}

// What the window and the read streams leave is for a second window and for batches, whose size
// must not change the order.
Geometry TableSource::window_geometry(uint64_t memory) const {
  // So many are worth reading pages again for, while a row then costs less than a model's work.
  constexpr uint32_t kEnoughStreams = 64;
  constexpr double kBytesOfACheapRow = 256;
  // Where pages are read again in any case, up to so many are taken while they add little.
  constexpr uint32_t kMostDearStreams = 32;
  const uint64_t kept = streams_kept(memory);
  const uint64_t rows = default_rows(memory / 3);
  const double cheap = kBytesOfACheapRow * static_cast<double>(rows);
  const bool only_just = kept < kFewestReadStreams && just_keeps_streams(memory);
  const double dear =
      kept < kFewestReadStreams && !only_just ? 1.5 * reread_bytes(rows, kFewestReadStreams) : 0;
  uint32_t streams = kFewestReadStreams;
  while (streams < kEnoughStreams &&
         reread_bytes(rows, streams + 1) <= std::max(cheap, streams < kMostDearStreams ? dear : 0))
    ++streams;
  if (only_just && streams == kFewestReadStreams) {
    const uint64_t left = memory - streams * stream_bytes();
    return {default_rows(std::clamp(left / 4, memory / 16, memory / 8)), streams};
  }
  const bool is_worth_it =
      kept < kFewestReadStreams || streams >= std::min<uint64_t>(2 * kept, kEnoughStreams);
  return streams > kept && is_worth_it ? Geometry{rows, streams} : kept_geometry(memory);
}

void TableSource::set_least(const Layout& layout, Sizes& sizes) const {
  const Geometry& geometry = layout.geometry;
  sizes.open_columns = program_.inputs.size();
  sizes.window_rows = fewest_window_rows(*layout.capacities);
  if (!layout.is_shuffled()) return;
  if (geometry.order != Order::kUniform) {
    sizes.window_rows = geometry.window_rows;
    if (geometry.places <= streams_kept(layout.memory)) {
      sizes.read_streams = geometry.places;
    } else if (!is_tight(layout)) {
      sizes.window_rows = round_up(fewest_reread_rows(geometry.places), geometry.window_rows);
    }
  } else if (!is_in_memory()) {
    // Each window costs a pass over the files.
    sizes.window_rows = std::clamp<uint64_t>(rows_in(layout.memory / 8, geometry), 1,
                                             std::min(geometry.window_rows, kMostWindowRows));
  }
  if (sizes.read_streams == 1 && stream_bytes() > layout.memory / 8) sizes.open_columns = 1;
}

void TableSource::claim_shuffle(const Layout& least, uint64_t threads,
                                std::vector<Claim>& claims) const {
  using enum Priority;
  // A GPU works on the dictionaries of all open columns at once.
  constexpr uint64_t kColumnsForAGpu = 64;
  constexpr uint64_t kWindowInMemory = 32 * kMiB;
  const Geometry& geometry = least.geometry;
  const uint64_t inputs = program_.inputs.size();
  if (!least.is_shuffled()) {
    claims.emplace_back(kThreads, &Sizes::read_streams, sources_in_order());
    return;
  }

  const bool is_uniform = geometry.order == Order::kUniform;
  const bool keeps_streams = !is_uniform && least.read_streams() == geometry.places;
  if (keeps_streams) return;
  uint64_t rows = rows_in(least.memory / 8 * 3, {1, 1, Order::kUniform});
  if (is_in_memory()) rows = rows_in(std::min(least.memory / 8, kWindowInMemory), geometry);
  if (is_uniform && rows_ <= rows_in(least.memory / 4 * 3, {})) rows = rows_;
  // Several small windows of the order are read as one, so that pages are read again less often.
  if (!is_uniform) rows -= rows % geometry.window_rows;
  claims.emplace_back(kSecondThread, &Sizes::open_columns, std::min<uint64_t>(inputs, 2));
  const auto up_to = [=, this](uint64_t streams) -> Claim::Useful {
    return [=, this](const Sizes& sizes) { return takes_turns(sizes) ? 1 : streams; };
  };
  if (!is_uniform && is_tight(least)) {
    claims.emplace_back(kDecoding, &Sizes::open_columns, inputs);
    claims.emplace_back(kDecoding, &Sizes::read_streams, up_to(geometry.places));
  }
  claims.emplace_back(kDecoding, &Sizes::window_rows, [=, this](const Sizes& sizes) {
    const bool is_needless = !is_uniform && sizes.read_streams == geometry.places;
    return is_needless ? 0 : std::min({rows, rows_, kMostWindowRows});
  });
  claims.emplace_back(kThirdBatch, &Sizes::open_columns, std::min(inputs, threads));
  claims.emplace_back(
      kOverlap, &Sizes::open_columns,
      std::min(inputs, options_.device == DeviceKind::kCpu ? 4 * threads : kColumnsForAGpu));

  // Read streams also divide the heaviest column among threads.
  double heaviest = 0;
  for (size_t i = 0; i < inputs; ++i) heaviest = std::max(heaviest, row_cost(i));
  const double passed = static_cast<double>(rows_passed_) * heaviest / kMiB;
  const auto spread = static_cast<uint64_t>(
      std::min(2 * static_cast<double>(threads) * heaviest / (1 + row_cost_), passed));
  claims.emplace_back(kShortcuts, &Sizes::read_streams,
                      up_to(std::min(spread, is_uniform ? threads : geometry.places)));
  // One that has a row group to itself keeps its dictionaries. More would each seek through it.
  claims.emplace_back(kLargerBuffers, &Sizes::read_streams,
                      up_to(std::min<uint64_t>(geometry.places, estimate_.segments.size())));
}

double TableSource::passes(const Layout& layout) const {
  const Geometry& geometry = layout.geometry;
  if (is_in_memory()) return 1;
  const double windows = Source::passes(layout);
  if (geometry.order == Order::kUniform || !layout.is_shuffled() || layout.sizes.keeps_rows ||
      (layout.read_streams() == geometry.places && !takes_turns(layout.sizes)))
    return windows;
  const uint64_t rows = proportion(rows_passed_, layout.sizes.window_rows, rows_ + 1) + 1;
  const double each = reread_bytes(rows, geometry.places) / std::max(reread_bytes(rows, 0), 1.0);
  // No window reads more than everything.
  const auto all = static_cast<double>(divide_up(rows_, layout.sizes.window_rows));
  return std::max(windows, std::min(windows * each, all));
}

}  // namespace stoker
