#pragma once

#include "loader/records/row_source.h"
#include "loader/records/values/record_program.h"
#include "stoker/loader.h"

namespace stoker {

/// What a loader reads row by row and makes of it. It never changes.
struct RecordWorkload {
  struct SampledImage {
    uint32_t longer_side;
    /// What decoding it takes on the host, and on the GPU's engines and cores if they may.
    uint64_t render_bytes;
    std::optional<uint64_t> engine_bytes;
    std::optional<uint64_t> core_bytes;
  };

  /// If there are images, reads a few rows to see how large they are.
  RecordWorkload(Dataset data, const std::vector<Feature>& features, const LoaderOptions& options,
                 const WaitHooks& hooks);

  std::vector<size_t> columns() const;

  Dataset dataset;
  const Catalog& catalog;
  uint64_t rows;
  RecordProgram program;
  std::unique_ptr<RowSource> source;
  RowSizes sizes;
  std::vector<SampledImage> samples;
  /// What the images that may be decoded on the GPU ask for; `kHost` if there are none.
  Decoder decoder = Decoder::kHost;
};

/// The encoded image in a cell. Throws `Malformed`.
Bytes encoded_image(const Cell& value);

}  // namespace stoker
