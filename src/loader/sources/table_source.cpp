#include "loader/sources/table_source.h"

#include <algorithm>
#include <cmath>

#include "loader/feeders/nested_feeder.h"
#include "loader/feeders/string_feeder.h"

namespace stoker {

std::unique_ptr<Source> table_source(const Dataset& dataset, const Program& program,
                                     const LoaderOptions& options) {
  return std::make_unique<TableSource>(dataset, program, options);
}

TableSource::TableSource(const Dataset& dataset, const Program& program,
                         const LoaderOptions& options)
    : Source(dataset, program, options),
      catalog_(*as_table(dataset)),
      estimate_(look(kQuickEstimate)) {
  double on_device = 0;
  double on_host = 0;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const Input& input = program.inputs[i];
    const ColumnEstimate& column = estimate_.columns[i];
    extents.push_back({column.mean, std::nullopt});
    // Even a column of nulls needs a child buffer.
    const double bytes = std::max(input.item_bytes(column.mean), input.depth > 0 ? 1.0 : 0.0);
    (input.is_on_host() ? on_host : on_device) += bytes;
    row_cost_ += row_cost(i);
    list_row_cost_ += input.depth > 0 ? row_cost(i) : 0;
  }
  device_rows = RowSpread::of_mean(static_cast<uint64_t>(std::ceil(on_device)), rows_);
  host_rows = RowSpread::of_mean(static_cast<uint64_t>(std::ceil(on_host)), rows_);
  // A value and a null flag for each column, a row number and a row index. The last two always
  // count, so that the order depends neither on the device nor on a `RowIndex`.
  fixed_row_bytes_ = 9 + 4 + 8 * uint64_t{program.host_columns};
  for (const ColumnPlan& column : program.columns) {
    if (program.inputs[column.input].column) fixed_row_bytes_ += column.row_size() + 1;
  }
}

Feeder TableSource::feeder_of(const Input& input) {
  if (!input.column) return Feeder::kRowNumbers;
  if (input.is_on_host()) return Feeder::kImages;
  if (input.type.lists.empty()) return input.depth == 0 ? Feeder::kNumbers : Feeder::kStrings;
  return input.depth == 1 ? Feeder::kLists : Feeder::kNested;
}

std::optional<ColumnRead> TableSource::read_of(const Input& input) {
  if (!input.column) return std::nullopt;
  const Feeder feeder = feeder_of(input);
  ColumnUse use{size_of(input.dtype), false};
  if (feeder == Feeder::kNested && input.view == View::kLength) {
    use.value_bytes = 0;
  } else if (feeder != Feeder::kNumbers && feeder != Feeder::kLists) {
    use = {size_of(input.type.item_dtype()), input.type.is_string};
  }
  return ColumnRead{*input.column, use, input.type.reading == Reading::kText};
}

SizeEstimate TableSource::look(const EstimateDepth& depth) const {
  std::vector<std::optional<ColumnRead>> reads;
  reads.reserve(program_.inputs.size());
  for (const Input& input : program_.inputs) reads.push_back(read_of(input));
  SizeEstimate found = stoker::estimate_size(dataset_, reads, depth);
  // A thread's buffers stay as large as any column has made them, so each has room for them all.
  uint64_t reading = 0;
  uint64_t decoding = 0;
  uint64_t writing = 0;
  uint64_t assembling = 0;
  for (size_t i = 0; i < reads.size(); ++i) {
    const Input& input = program_.inputs[i];
    const Feeder feeder = feeder_of(input);
    reading = std::max(reading, found.columns[i].read_capacity.thread);
    if (feeder > Feeder::kLists) writing = CellWriter::memory_bytes();
    if (writing > 0 || input.ids || input.view != View::kValues || found.columns[i].is_widened ||
        input.type.recast == Recast::kMerged)
      decoding = SliceDecoder::memory_bytes();
    if (feeder != Feeder::kNested || input.depth == 0) continue;
    const Extent& mean = found.columns[i].mean;
    const auto row =
        static_cast<uint64_t>(input.item_bytes(mean) + mean.string_bytes + mean.values);
    assembling = std::max(assembling,
                          6 * FeedTools::kWaitingBytes + 4 * row + std::min(13 * row, 16 * kMiB));
  }
  for (ColumnEstimate& column : found.columns)
    column.read_capacity.thread = reading + decoding + writing + assembling;
  return found;
}

double TableSource::row_cost(size_t input) const {
  // The host takes the entries of nested lists one by one, and so the strings that rows cannot
  // share.
  constexpr double kCostOfAnEntry = 48;
  const ColumnEstimate& column = estimate_.columns[input];
  const Feeder feeder = feeder_of(program_.inputs[input]);
  const uint64_t dictionary = column.read_capacity.dictionary;
  const bool is_shared = dictionary > 0 && dictionary <= kLargestSharedDictionary;
  const double entries = feeder == Feeder::kNested
                             ? column.mean.values + column.mean.inner_lists + 1
                         : feeder == Feeder::kStrings && !is_shared ? 1
                                                                    : 0;
  return column.stored_bytes_per_row + kCostOfAnEntry * entries;
}

bool TableSource::skips_many_bytes() const {
  constexpr double kMostlyWanted = 0.9;
  double wanted = 0;
  double all = 0;
  for (const ColumnEstimate& column : estimate_.columns)
    wanted += static_cast<double>(column.file_bytes);
  for (const Catalog::DataFile& file : catalog_.files())
    all += static_cast<double>(file.stamp.size);
  return wanted * static_cast<double>(catalog_.rows()) <
         kMostlyWanted * all * static_cast<double>(rows_);
}

// Seeking in a page can cost reading it, so the rows come from the starts of a few row groups.
void TableSource::sample(uint32_t input, const Sampler& sampler) const {
  const std::vector<Range>& groups = estimate_.segments;
  const uint64_t sampled_groups = std::min<uint64_t>(4, groups.size());
  for (uint64_t i = 0; i < sampled_groups; ++i) {
    const Range group = groups[proportion(groups.size(), i, sampled_groups)];
    const uint64_t rows = std::min(
        {group.size(), kMostSamples / sampled_groups, 1 + kMostSampledBytes / 8 / host_rows.mean});
    sample_rows(input, {group.begin, group.begin + rows}, sampler);
  }
}

void TableSource::sample_rows(uint32_t input, Range rows, const Sampler& sampler) const {
  const Input& images = program_.inputs[input];
  ReadCapacity read_capacity = estimate_.columns[input].read_capacity;
  Ledger ledger;
  MemoryLimit memory_limit(UINT64_MAX, ledger);
  HostBuffer memory(memory_limit);
  SliceDecoder decoder(memory_limit);
  const auto buffers = std::make_unique<CellWriter::Buffers>();
  std::optional<HostWindow> window;
  for (uint64_t capacity = 2 * rows.size() * host_rows.mean + kKiB; !window;) {
    stop_if(sampler.cancelled);
    memory.reserve(HostWindow::bytes_for(8 * rows.size(), capacity));
    HostStrings column(window.emplace(memory.data(), 8 * rows.size(), capacity), 0);
    KeptDictionary dictionary(read_capacity.dictionary, memory_limit);
    StringFeeder feeder(images.type, dictionary, decoder, *buffers, column, window->child_buffer,
                        {});
    try {
      catalog_.glance(read_of(images).value_or(ColumnRead{}), rows, feeder);
    } catch (const ReadCapacityRequest& request) {
      read_capacity.cover(request.wanted);
      // A glance cannot keep a dictionary of large strings, but one row never needs that.
      if (request.wanted.keeps_all) rows.end = rows.begin + 1;
      window.reset();
    } catch (const CapacityRequest& request) {
      capacity = 2 * request.wanted;
      window.reset();
    }
  }
  for (uint64_t i = 0; i < rows.size(); ++i) {
    try {
      sampler.take(HostStrings::cell(*window, i));
    } catch (const Malformed& error) {
      sampler.refuse({rows.begin + i}, error);
    }
  }
}

// Most of what small rows take is their read streams' dictionaries and pages, so half of the memory
// goes to those, and an eighth to a window. Images turn that around. The rest is for a second
// window and for batches, whose size must not change the order.
Geometry TableSource::default_geometry(uint64_t memory) const {
  constexpr uint64_t kFewestRowsInStream = 8192;
  constexpr uint64_t kMostDefaultRows = 1 << 24;
  const bool has_images = program_.host_columns > 0;
  uint64_t stream_bytes = 1;
  for (const ColumnEstimate& column : estimate_.columns)
    stream_bytes += column.read_capacity.dictionary + column.read_capacity.pages;
  const uint64_t window_bytes =
      std::min(memory / (has_images ? 4 : 8), OffsetLength::kLargestWindow / 2);
  // A child buffer has an eighth to spare, and another for its null flags.
  const uint64_t row_bytes = window_row_bytes() + device_rows.mean / 4;
  const uint64_t rows = shuffle_rows(std::min(window_bytes / row_bytes, kMostDefaultRows));
  // A window that holds every row mixes fully, so read streams then only spread the work.
  const uint64_t spread =
      std::max(rows / kFewestRowsInStream, (device_rows.total + host_rows.total) / kMiB);
  const uint64_t read_streams =
      std::min(memory / (has_images ? 8 : 2) / stream_bytes, rows >= rows_ ? spread : rows);
  return {rows, static_cast<uint32_t>(std::clamp<uint64_t>(read_streams, 1, kMostReadStreams))};
}

EpochOrder TableSource::order(const Layout& layout, uint64_t seed, uint64_t epoch) const {
  return layout.is_shuffled() ? EpochOrder(estimate_.segments, layout.geometry, seed, epoch)
                              : EpochOrder(estimate_.segments, layout.sizes.window_rows);
}

Capacities TableSource::first_capacities() const {
  Capacities capacities{ChildBufferCapacity::likely(device_rows),
                        ChildBufferCapacity::likely(host_rows)};
  capacities.read_capacities = capacities.exact_read_capacities = estimate_.read_capacities();
  return capacities;
}

std::optional<LengthScan> TableSource::scan_lengths() const {
  if (device_rows.mean + host_rows.mean == 0) return std::nullopt;
  return LengthScan(dataset_, estimate_.segments, program_.inputs);
}

}  // namespace stoker
