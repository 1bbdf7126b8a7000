#pragma once

#include "loader/limits.h"
#include "loader/records/row_source.h"

namespace stoker {

/// The default shuffle of rows that differ in size. Neither the device nor the batches change it.
inline Geometry row_geometry(const RowSizes& sizes, uint64_t all_rows, uint64_t files,
                             bool has_images, const LoaderOptions& options, uint64_t memory) {
  if (!options.shuffle) return {};
  // Most of what a table of small rows takes is its places' dictionaries and pages.
  const bool favours_places = !sizes.is_bounded && !has_images;
  const uint64_t affordable = sizes.is_random_access ? UINT64_MAX
                                                     : memory / (favours_places ? 8 : 4) /
                                                           (sizes.mean + sizes.handle_bytes);
  const uint64_t rows = std::clamp<uint64_t>(
      std::min(options.shuffle_rows.value_or(affordable), all_rows), 1, kMostWindowRows);
  // A window that holds every row mixes fully, so places then only spread the work.
  uint64_t places = rows >= all_rows ? rows * sizes.mean / kMiB : rows;
  if (!sizes.is_random_access)
    places = std::min(places, memory / (favours_places ? 2 : 8) / sizes.place_bytes);
  // A place in the middle of a compressed file costs decompressing all that comes before it.
  if (sizes.is_compressed) places = std::min(places, files);
  return {rows, static_cast<uint32_t>(std::clamp<uint64_t>(places, 1, kMostPlaces))};
}

}  // namespace stoker
