#include <algorithm>

#include "loader/sources/table_source.h"

namespace stoker {

// What a table's pages can use of a budget on their way to a GPU.

bool TableSource::jumps(const Sizes& sizes, const Geometry& geometry) const {
  return takes_turns(sizes) ||
         (geometry.order != Order::kUniform && sizes.read_streams < geometry.places);
}

uint64_t TableSource::staged_bytes(const Sizes& sizes) const {
  double bytes = 0;
  for (const ColumnEstimate& column : estimate_.columns)
    bytes += column.stored_bytes_per_row * (1 + column.compression);
  const uint64_t rows = proportion(rows_passed_, sizes.window_rows, std::max<uint64_t>(rows_, 1));
  return static_cast<uint64_t>(bytes * static_cast<double>(rows));
}

void TableSource::claim_transfers(const Layout& least, std::vector<Claim>& claims) const {
  using enum Priority;
  const bool has_pages = std::ranges::any_of(estimate_.columns, [](const ColumnEstimate& column) {
    return column.whole_page.has_value();
  });
  claims.emplace_back(kSecondWindow, &Sizes::takes_pages, has_pages ? 1 : 0);
  if (rows_passed_ * (fixed_row_bytes_ + device_rows.mean) <= 16 * kMiB) return;

  // Device staging for the pages of so many windows, up to a limit.
  const auto staging = [this](const Sizes& sizes, uint64_t windows, uint64_t most_mib) {
    return sizes.overlaps * std::min(windows * staged_bytes(sizes) / kMiB, most_mib);
  };
  // A large page would be read whole for a few rows, if it had to be read for each window.
  const auto suits_large_pages = [this, &least](const Sizes& sizes) {
    return !jumps(sizes, least.geometry) && keeps_large_pages(least.memory, sizes.read_streams);
  };
  // Pages in Zstandard and gzip stay so long in device staging that it does more than a third
  // window, and with large ones more than a third batch.
  const bool are_slow = std::ranges::any_of(estimate_.columns, [](const ColumnEstimate& column) {
    return column.has_codec(Codec::kZstd) || column.has_codec(Codec::kGzip);
  });
  const bool is_urgent = are_slow && options_.shuffle && suits_large_pages(least.sizes);
  const auto unless_urgent = [=](Priority usual) { return is_urgent ? kSecondWindow : usual; };

  claims.emplace_back(unless_urgent(kShortcuts), &Sizes::buffering, 1);
  // Cursors that jump send many small uploads, which would otherwise wait for each other.
  claims.emplace_back(kShortcuts, &Sizes::overlaps, [this, &least](const Sizes& sizes) {
    return jumps(sizes, least.geometry) ? sizes.takes_pages : 0;
  });
  claims.emplace_back(unless_urgent(kOverlap), &Sizes::overlaps,
                      [](const Sizes& sizes) { return sizes.takes_pages; });
  claims.emplace_back(unless_urgent(kOverlap), &Sizes::buffering, BackendShape::kUsualBuffering);
  claims.emplace_back(unless_urgent(kOverlap), &Sizes::takes_pages, [=](const Sizes& sizes) {
    const bool has_buffers = sizes.buffering >= BackendShape::kUsualBuffering;
    return has_buffers && suits_large_pages(sizes) ? 2 * sizes.takes_pages : 0;
  });
  claims.emplace_back(unless_urgent(kOverlap), &Sizes::device_staging_mib,
                      [=, this, memory = least.memory](const Sizes& sizes) {
                        if (!is_light(sizes)) return uint64_t{0};
                        return are_slow
                                   ? staging(sizes, 2, std::min<uint64_t>(memory / 6 / kMiB, 48))
                                   : staging(sizes, 1, 6);
                      });
  claims.emplace_back(kFourthBatch, &Sizes::device_staging_mib, [=](const Sizes& sizes) {
    return sizes.takes_pages > 1 ? staging(sizes, 2, 48) : 0;
  });
  claims.emplace_back(kFourthBatch, &Sizes::overlaps, 1);
  claims.emplace_back(kLargerBuffers, &Sizes::buffering, BackendShape::kMostBuffering);
  claims.emplace_back(kLargerBuffers, &Sizes::device_staging_mib, [=](const Sizes& sizes) {
    return staging(sizes, 3, sizes.takes_pages > 1 ? 96 : 24);
  });
}

}  // namespace stoker
