#pragma once

#include <vector>

#include "base/picks.h"
#include "base/random.h"

namespace stoker {

/// Rows of one row group or record file, which lie one after another in a window from `offset`.
struct Stretch {
  uint32_t end() const { return offset + static_cast<uint32_t>(picks.size()); }

  Picks picks;
  uint32_t offset = 0;
};

/// The rows that fill some consecutive positions of an epoch's order.
struct WindowPlan {
  WindowPlan() = default;
  WindowPlan(WindowPlan&&) = default;
  WindowPlan& operator=(WindowPlan&&) = default;

  /// The offset of the row that position `positions.begin + entry` takes.
  uint32_t index_at(uint32_t entry) const {
    return indices.empty() ? permutation(entry) : indices[entry];
  }
  bool is_in_order() const { return indices.empty() && permutation.is_identity(); }
  uint64_t row_at(uint32_t offset) const;
  std::span<const Stretch> read_stream(size_t number) const {
    return {stretches.data() + (number > 0 ? stream_ends[number - 1] : 0),
            stretches.data() + stream_ends[number]};
  }

  Range positions;
  /// Fewer than the positions if some rows come twice.
  uint32_t rows = 0;
  /// The identity if there are `indices`.
  Permutation permutation;
  std::vector<uint32_t> indices;
  std::vector<Stretch> stretches;
  std::vector<size_t> stream_ends;
  /// What the stretches' picks refer to.
  std::vector<PickWord> words;
};

/// Lays rows out in a window, one read stream after another.
class WindowBuilder {
 public:
  /// A stretch ends with each of `segments`, and at any gap of over `longest_gap` rows.
  WindowBuilder(Range positions, const std::vector<Range>& segments, uint64_t longest_gap);

  void add(Range rows);
  /// They must be in order. One that repeats is laid out once. The span is overwritten.
  void add(std::span<uint64_t> rows);
  void end_stream() { plan_.stream_ends.push_back(plan_.stretches.size()); }

  /// Position number `i` takes the row that was added as number `permutation(i)`.
  WindowPlan finish(const Permutation& permutation) &&;
  /// The row that was added as number `i` goes to position number `entries[i]`.
  WindowPlan finish(std::span<const uint32_t> entries) &&;

 private:
  uint64_t segment_end(uint64_t row) const;
  void add_distinct(std::span<const uint64_t> rows);

  const std::vector<Range>& segments_;
  uint64_t longest_gap_;
  WindowPlan plan_;
  /// Where each stretch's words end.
  std::vector<size_t> word_ends_;
  /// The offset of each row that was added. Empty until one repeats.
  std::vector<uint32_t> offsets_;
};

}  // namespace stoker
