#include "plan/order.h"

#include "base/radix_sort.h"
#include "dataset/selections/joined.h"
#include "plan/read_streams.h"

namespace stoker {
namespace {

// The independent random streams of an epoch. The read streams have the first two.
enum : uint8_t { kWindows = 2, kAugmentation };

uint64_t epoch_key(const Draw& draw) { return random_at(random_at(draw.seed, 0), draw.epoch); }
uint64_t window_key(const Draw& draw, uint64_t window) {
  return random_at(random_at(epoch_key(draw), kWindows), window);
}

bool is_set(const Selection& selection) { return selection.kind() == Selection::Kind::kSet; }

const JoinedSelection* as_mix(const Selection& selection) {
  return selection.kind() == Selection::Kind::kMix ? &static_cast<const JoinedSelection&>(selection)
                                                   : nullptr;
}

/// Applies a keyed bijection on [0, size), as `Permutation` does for sizes that fit in 32 bits.
void permute_all(std::span<uint64_t> indices, uint64_t size, uint64_t key) {
  constexpr uint64_t kRounds = 4;
  if (size <= UINT32_MAX) {
    const Permutation permutation(static_cast<uint32_t>(size), key);
    for (uint64_t& index : indices) index = permutation(static_cast<uint32_t>(index));
    return;
  }
  const uint64_t half = divide_up(std::bit_width(size - 1), 2);
  for (uint64_t& index : indices) {
    do {
      for (uint64_t round = 0; round < kRounds; ++round) {
        const uint64_t low = index % (1ULL << half);
        index =
            low << half | ((index >> half) ^ random_at(random_at(key, round), low) >> (64 - half));
      }
    } while (index >= size);
  }
}

/// Replaces each position by its row in a uniform order, and moves `entries` with them.
void find_shuffled(const Selection& selection, const Draw& draw, std::span<uint64_t> positions,
                   std::span<uint32_t> entries) {
  if (const JoinedSelection* mix = as_mix(selection)) {
    return mix->for_each_group(draw, positions, [&](const JoinedSelection::Group& group) {
      std::vector<uint32_t> own(group.entries.begin(), group.entries.end());
      find_shuffled(*group.part.selection, group.draw, group.places, own);
      for (size_t i = 0; i < own.size(); ++i)
        positions[own[i]] = group.part.first_row + group.places[i];
    });
  }
  permute_all(positions, selection.size(), window_key(draw, 0));
  radix_sort(positions, entries);
  selection.find(draw, positions);
}

void add_set(const RowSet& set, uint64_t first_row, Range ranks, WindowBuilder& window) {
  constexpr uint64_t kFewestRowsInRange = 64;
  while (ranks.size() > 0) {
    const Range rows = set.range_from(ranks.begin);
    const uint64_t count = std::min(rows.size(), ranks.size());
    if (count < std::min(ranks.size(), kFewestRowsInRange) && !set.is_ranges()) break;
    window.add({first_row + rows.begin, first_row + rows.begin + count});
    ranks.begin += count;
  }
  std::vector<uint64_t> rows(ranks.size());
  set.copy(ranks, rows.data());
  for (uint64_t& row : rows) row += first_row;
  window.add(rows);
}

}  // namespace

uint64_t EpochOrder::bytes_per_row(const Selection& selection, const Geometry& geometry,
                                   uint64_t window_rows) {
  constexpr uint64_t kPicked = sizeof(uint64_t) + sizeof(PickWord);
  // Rows and their entries, twice over while they are sorted, and then offsets and indices.
  constexpr uint64_t kListed = kPicked + 24;
  const bool is_listed =
      geometry.window_rows > 0 &&
      (geometry.order == Order::kUniform ? window_rows < selection.size()
                                         : window_rows >= 2 * geometry.window_rows);
  if (is_listed || !is_set(selection)) return kListed;
  return selection.rows().is_ranges() ? 0 : kPicked;
}

EpochOrder::EpochOrder(const Selection& selection, Segments segments, Geometry geometry, Draw draw,
                       Capacity capacity)
    : selection_(selection),
      segments_(std::move(segments)),
      geometry_(geometry),
      draw_(draw),
      capacity_(capacity),
      root_(make_node(selection, 0, 1)) {
  if (!is_shuffled() || geometry.order == Order::kUniform) return;
  if (!capacity.keeps_rows) capacity_.window_rows -= capacity_.window_rows % geometry.window_rows;
  share_out_streams();
}

void EpochOrder::set_epoch(uint64_t epoch) {
  const Lock lock(mutex_);
  kept_.clear();
  draw_.epoch = epoch;
}

EpochOrder::Node EpochOrder::make_node(const Selection& selection, uint64_t first_row,
                                       double share) {
  Node node{&selection.for_streaming(), first_row, share};
  if (const JoinedSelection* mix = as_mix(selection)) {
    for (const JoinedPart& part : mix->parts()) {
      node.parts.push_back(
          make_node(*part.selection, first_row + part.first_row,
                    share * static_cast<double>(part.quota) / static_cast<double>(mix->size())));
    }
  }
  return node;
}

// Each source has one, and each further one goes to the source whose streams are the longest.
void EpochOrder::share_out_streams() {
  std::vector<Node*> sources;
  const auto collect = [&](const auto& self, Node& node) -> void {
    if (node.parts.empty()) sources.push_back(&node);
    for (Node& part : node.parts) self(self, part);
  };
  collect(collect, root_);
  const auto length = [](const Node* node) { return node->share / node->streams; };
  for (size_t given = sources.size(); given < geometry_.places; ++given)
    ++(*std::ranges::max_element(sources, {}, length))->streams;
  for (Node* node : sources) node->first_stream = std::exchange(streams_, streams_ + node->streams);
}

EpochOrder::Streams EpochOrder::streams_of(const Node& node, const Draw& draw) const {
  const Lock lock(mutex_);
  if (const auto kept = kept_.find({node.first_stream, draw.epoch}); kept != kept_.end())
    return kept->second;
  // A source of a mix moves on to later epochs.
  if (draw.epoch > 1)
    kept_.erase(kept_.lower_bound({node.first_stream, 0}),
                kept_.lower_bound({node.first_stream, draw.epoch - 1}));

  const Selection& selection = *node.selection;
  const bool can_seek = segments_.whole_files.empty();
  std::vector<Range> places;
  if (is_set(selection)) {
    const std::vector<Range>& all = can_seek ? segments_.ranges : segments_.whole_files;
    auto segment =
        std::ranges::upper_bound(all, node.first_row + selection.rows().at(0), {}, &Range::end);
    for (uint64_t done = 0; done < selection.size(); done = places.back().end)
      places.push_back({done, selection.rows().rank(segment++->end - node.first_row)});
  } else {
    places.push_back({0, selection.size()});
  }
  const auto make =
      geometry_.order == Order::kVersion1 ? make_version_1_read_streams : make_read_streams;
  return kept_[{node.first_stream, draw.epoch}] = std::make_shared<std::vector<RangeSequence>>(
             make(places, can_seek, node.streams, epoch_key(draw)));
}

void EpochOrder::deal(const Node& node, const Draw& draw, Range positions,
                      std::vector<std::vector<Run>>& streams) const {
  if (const JoinedSelection* mix = as_mix(*node.selection)) {
    const std::vector<uint64_t> first = mix->filled_before(positions.begin);
    const std::vector<uint64_t> end = mix->filled_before(positions.end);
    for (size_t i = 0; i < node.parts.size(); ++i) {
      const Node& part = node.parts[i];
      for (uint64_t index = first[i], count = 0; index < end[i]; index += count) {
        const auto [own_draw, place] = mix->trace(i, draw, index);
        count = std::min(end[i] - index, part.selection->size() - place);
        deal(part, own_draw, {place, place + count}, streams);
      }
    }
    return;
  }
  // The window permutes all of a small source's epoch, so its streams need not.
  if (&node != &root_ && positions.size() == node.selection->size())
    return streams[node.first_stream].push_back({&node, draw, positions});
  const Streams own = streams_of(node, draw);
  std::vector<Range> places;
  for (uint32_t i = 0; i < node.streams; ++i, places.clear()) {
    (*own)[i].select(
        {dealt(positions.begin, i, node.streams), dealt(positions.end, i, node.streams)}, places);
    for (const Range& run : places) streams[node.first_stream + i].push_back({&node, draw, run});
  }
}

bool EpochOrder::is_aligned() const {
  return is_shuffled() && (geometry_.order != Order::kUniform || capacity_.keeps_rows ||
                           (is_set(selection_) && capacity_.window_rows >= selection_.size()));
}

Range EpochOrder::window_around(Range wanted) const {
  const uint64_t size = capacity_.window_rows;
  if (!is_aligned()) return {wanted.begin, std::min(wanted.begin + size, wanted.end)};
  const uint64_t begin = wanted.begin / size * size;
  return {begin, std::min(begin + size, selection_.size())};
}

Permutation EpochOrder::permutation_of(Range positions) const {
  return {static_cast<uint32_t>(positions.size()),
          window_key(draw_, positions.begin / geometry_.window_rows)};
}

WindowPlan EpochOrder::plan(Range positions) const {
  if (!is_shuffled() && is_set(selection_)) return plan_set(positions, {});
  if (has_shuffles() && positions.size() == selection_.size()) return plan_set(positions, {});
  if (!is_aligned() || (capacity_.keeps_rows && !is_set(selection_))) return plan_list(positions);
  if (geometry_.order == Order::kUniform) return plan_set(positions, permutation_of(positions));
  return positions.size() > geometry_.window_rows ? plan_list(positions)
                                                  : plan_streams(positions, capacity_.read_streams);
}

bool EpochOrder::has_shuffles() const {
  return capacity_.keeps_rows && is_shuffled() && is_set(selection_);
}

std::vector<RowShuffle> EpochOrder::shuffles() const {
  std::vector<RowShuffle> all;
  for (uint64_t first = 0; first < selection_.size(); first += geometry_.window_rows)
    all.push_back(shuffle_around(first));
  return all;
}

// A set's places are its rows' offsets in the window.
RowShuffle EpochOrder::shuffle_around(uint64_t position) const {
  const uint64_t first = position - position % geometry_.window_rows;
  const Range positions{first, std::min(first + geometry_.window_rows, selection_.size())};
  RowShuffle shuffle{static_cast<uint32_t>(first),
                     static_cast<uint32_t>(positions.size()),
                     permutation_of(positions),
                     {}};
  std::vector<std::vector<Run>> streams(streams_);
  if (geometry_.order == Order::kUniform) {
    streams = {{{&root_, draw_, positions}}};
  } else {
    deal(root_, draw_, positions, streams);
  }
  uint32_t number = 0;
  for (const std::vector<Run>& runs : streams) {
    for (const Run& run : runs) {
      shuffle.runs.push_back({number, static_cast<uint32_t>(run.places.begin)});
      number += static_cast<uint32_t>(run.places.size());
    }
  }
  return shuffle;
}

WindowPlan EpochOrder::plan_set(Range places, const Permutation& permutation) const {
  WindowBuilder window(places, segments_.ranges, segments_.longest_gap);
  const uint32_t count = capacity_.read_streams;
  for (uint32_t i = 0; i < count; ++i) {
    add_set(selection_.rows(), 0,
            {places.begin + proportion(places.size(), i, count),
             places.begin + proportion(places.size(), i + 1, count)},
            window);
    window.end_stream();
  }
  return std::move(window).finish(permutation);
}

WindowPlan EpochOrder::plan_streams(Range positions, uint32_t read_streams) const {
  std::vector<std::vector<Run>> streams(streams_);
  deal(root_, draw_, positions, streams);
  WindowBuilder window(positions, segments_.ranges, segments_.longest_gap);
  for (uint32_t reader = 0, stream = 0; reader < read_streams; ++reader) {
    for (; stream < proportion(streams_, reader + 1, read_streams); ++stream) {
      const std::vector<Run>& runs = streams[stream];
      if (runs.empty()) continue;
      const Node& node = *runs.front().node;
      if (is_set(*node.selection) && runs.back().draw.epoch - runs.front().draw.epoch < 2) {
        for (const Run& run : runs)
          add_set(node.selection->rows(), node.first_row, run.places, window);
        continue;
      }
      // Sorted, so that a row is read once however often it comes.
      std::vector<uint64_t> rows;
      for (const Run& run : runs) {
        for (const uint64_t row : list_rows(*node.selection, run.places, run.draw))
          rows.push_back(node.first_row + row);
      }
      if (!std::ranges::is_sorted(rows)) std::ranges::sort(rows);
      window.add(rows);
    }
    window.end_stream();
  }
  return std::move(window).finish(permutation_of(positions));
}

WindowPlan EpochOrder::plan_list(Range positions) const {
  std::vector<uint64_t> rows(positions.size());
  std::vector<uint32_t> entries(rows.size());
  std::iota(rows.begin(), rows.end(), positions.begin);
  std::iota(entries.begin(), entries.end(), 0);
  if (!is_shuffled()) {
    selection_.find(draw_, rows);
  } else if (geometry_.order == Order::kUniform) {
    find_shuffled(selection_, draw_, rows, entries);
  } else {
    for (uint64_t done = 0; done < rows.size();) {
      const uint64_t first = positions.begin + done;
      const WindowPlan part =
          plan_streams({first, std::min(first + geometry_.window_rows, positions.end)}, 1);
      for (uint32_t i = 0; i < part.positions.size(); ++i)
        rows[done++] = part.row_at(part.index_at(i));
    }
  }
  radix_sort(rows, entries);

  // In order, a source that keeps its read stream keeps its dictionaries too.
  const uint32_t count = capacity_.read_streams;
  const bool is_by_source = !is_shuffled() && root_.parts.size() == count;
  WindowBuilder window(positions, segments_.ranges, segments_.longest_gap);
  std::span rest(rows);
  for (uint32_t i = 1; i <= count; ++i) {
    auto end = rest.end();
    if (i < count && !rest.empty()) {
      end = std::ranges::lower_bound(
          rest, is_by_source ? root_.parts[i].first_row : rest[rest.size() / (count + 1 - i)]);
    }
    window.add({rest.begin(), end});
    window.end_stream();
    rest = {end, rest.end()};
  }
  return std::move(window).finish(entries);
}

std::vector<std::vector<Range>> EpochOrder::read_streams_for(
    const std::vector<Range>& positions) const {
  std::vector<std::vector<Range>> read_streams(capacity_.read_streams);
  const bool is_plain = !is_shuffled() && is_set(selection_) && selection_.rows().is_ranges();
  for (std::deque<Range> left(positions.begin(), positions.end()); !left.empty();) {
    Range wanted = left.front();
    if (is_plain) {  // Small windows would give the same ranges, more slowly.
      left.front().begin = wanted.end = std::min(wanted.end, wanted.begin + INT32_MAX);
      if (left.front().size() == 0) left.pop_front();
    } else {
      wanted = take_window(*this, left);
    }
    const WindowPlan window = plan(wanted);
    for (size_t i = 0; i < read_streams.size(); ++i) {
      std::vector<Range>& ranges = read_streams[i];
      for (const Stretch& stretch : window.read_stream(i)) {
        const Range rows = stretch.picks.rows;
        const auto segment =
            std::ranges::upper_bound(segments_.ranges, rows.begin, {}, &Range::end);
        if (!ranges.empty() && ranges.back().begin >= segment->begin &&
            rows.begin >= ranges.back().end &&
            rows.begin - ranges.back().end < segments_.longest_gap) {
          ranges.back().end = rows.end;
        } else {
          ranges.push_back(rows);
        }
      }
    }
  }
  return read_streams;
}

uint64_t EpochOrder::row_at(uint64_t position) const {
  if (has_shuffles()) {
    const RowShuffle shuffle = shuffle_around(position);
    return selection_.rows().at(
        shuffle.row_with(shuffle.permutation(static_cast<uint32_t>(position - shuffle.first))));
  }
  const WindowPlan window = plan(window_around({position, position + 1}));
  return window.row_at(window.index_at(static_cast<uint32_t>(position - window.positions.begin)));
}

Range take_window(const EpochOrder& order, std::deque<Range>& positions) {
  const Range window = order.window_around(positions.front());
  while (!positions.empty() && positions.front().end <= window.end) positions.pop_front();
  if (!positions.empty()) positions.front().begin = std::max(positions.front().begin, window.end);
  return window;
}

uint64_t augmentation_key(uint64_t seed, uint64_t epoch) {
  return random_at(epoch_key({seed, epoch}), kAugmentation);
}

}  // namespace stoker
