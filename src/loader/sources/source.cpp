#include "loader/sources/source.h"

#include "dataset/selections/joined.h"

namespace stoker {

Geometry Source::default_geometry(uint64_t memory) const {
  const Geometry uniform{std::max<uint64_t>(rows_, 1), 1, Order::kUniform};
  if (options_.full_shuffle || (!options_.shuffle_rows && decoded_bytes() <= memory / 2))
    return uniform;
  const Geometry windows = window_geometry(memory);
  return windows.window_rows >= rows_spanned() ? uniform : windows;
}

EpochOrder Source::order(const Layout& layout, const Draw& draw) const {
  return {selection(),
          segments(layout),
          layout.geometry,
          draw,
          {layout.sizes.window_rows, layout.read_streams(), layout.sizes.keeps_rows}};
}

double Source::passes(const Layout& layout) const {
  if (reads_rows_singly() || (layout.sizes.keeps_rows && layout.is_shuffled())) return 1;
  const bool is_scattered = layout.is_shuffled() ? layout.geometry.order == Order::kUniform
                                                 : selection().kind() == Selection::Kind::kList;
  if (is_scattered) return static_cast<double>(divide_up(rows_, layout.sizes.window_rows));
  if (selection().kind() == Selection::Kind::kMix) return 1;
  return static_cast<double>(std::min(selection().most_copies(), kMostPasses));
}

void Source::charge_order(Layout& layout, uint64_t segments) const {
  constexpr uint64_t kSegmentBytes = 4 * sizeof(Range) + sizeof(uint64_t);
  const uint64_t window_rows = layout.sizes.window_rows;
  const uint64_t planned = std::min(rows_, layout.windows * window_rows);
  const uint64_t row_bytes = EpochOrder::bytes_per_row(selection(), layout.geometry, window_rows);
  const uint64_t stretches = row_bytes > 0 ? std::min(planned, layout.windows * segments)
                                           : proportion(segments, planned, rows_ + 1);
  layout.charge_unmetered(Part::kOther, segments * kSegmentBytes + stretches * 2 * sizeof(Stretch));
  layout.charge_unmetered(Part::kWindows,
                          planned * row_bytes + std::min(layout.windows, layout.sizes.workers) *
                                                    selection().scratch_bytes());
}

uint64_t Source::sources_in_order() const {
  if (selection().kind() != Selection::Kind::kMix) return 1;
  return std::min(static_cast<const JoinedSelection&>(selection()).parts().size(),
                  kMostReadStreams);
}

}  // namespace stoker
