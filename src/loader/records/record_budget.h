#pragma once

#include "base/shortfall.h"
#include "device/jpeg_decoder.h"
#include "loader/limits.h"
#include "loader/records/typical_image.h"

namespace stoker {

/// The sizes of everything in a pipeline for records.
struct RecordLayout {
  uint32_t workers = 1;
  uint32_t slabs = 2;
  uint32_t windows = 1;
  uint32_t lanes = 1;
  uint64_t window_rows = 1;
  /// The most rows that a thread takes at a time.
  uint64_t chunk_rows = 1;
  /// The calls to a decoder that may be in flight.
  uint32_t decoders = 0;
  DecoderShape decoder;
  /// Room for a batch's ragged tensors, and for decoding large images on the host.
  uint64_t list_room = 0;
  uint64_t decode_room = 0;
  uint64_t fetch_room = 0;
  ReadRoom reading;

  // These follow from those above.
  /// The parts of a window that can be filled at once; none if rows are read one by one.
  uint32_t feeds = 0;
  uint64_t window_room = 0;
  uint64_t slab_bytes = 0;
  /// If not zero, ragged tensors lie apart from the slab, in memory of just their size.
  uint64_t annex_bytes = 0;
  /// A thread's buffers for records, and for an image on its way to the GPU. The first is pinned if
  /// the GPU decodes.
  uint64_t read_bytes = 0;
  uint64_t row_bytes = 0;
  /// One block of host memory holds these for each window, batch in flight and thread, in turn.
  uint64_t window_bytes = 0;
  uint64_t draft_bytes = 0;
  uint64_t worker_bytes = 0;
  uint64_t arena_bytes = 0;
  uint64_t pinned_bytes = 0;
  /// Host memory that libraries and streams take for themselves.
  uint64_t other_host_bytes = 0;
  Limits need;
};

/// Turns limits on memory into a shuffle geometry and a layout. After a `BudgetError`, the earlier
/// ones still stand.
class RecordBudget {
 public:
  RecordBudget(const RecordWorkload& workload, const LoaderOptions& options);

  const Geometry& geometry() const { return geometry_; }
  const Limits& limits() const { return limits_; }
  /// Each squeeze takes a quarter off the device memory, as far as that is possible.
  RecordLayout layout(uint32_t squeezes) const;

  void adopt(const Geometry& geometry);
  void cover(const Shortfall& shortfall);
  /// Until this is called, a GPU is taken to have as many JPEG engines as an H100.
  void use_engines(uint32_t engines);

 private:
  /// What metadata suggested, or running has since shown.
  struct Facts : RowRoom {
    std::optional<Geometry> adopted{};
    uint32_t engines = 7;
    ReadRoom reading{};
    uint64_t decode_room = 0;
  };

  void cover_room(const RoomShortfall& shortfall, Facts& facts) const;
  /// Its error names a budget that should be enough for the rest of the data too.
  void settle_or_explain(const Facts& facts, Occasion occasion);
  Facts with_largest_records(Facts facts) const;
  void settle_table(Facts facts, Occasion occasion);
  Facts fitted(Facts facts, const Geometry& geometry) const;
  bool settles(const Facts& facts);
  void settle(const Facts& given);
  Geometry default_geometry(uint64_t memory) const;

  RecordLayout smallest(const Geometry& geometry, const Facts& facts) const;
  /// With `is_enough`, it stops at what three batches at full speed take.
  RecordLayout grown(RecordLayout layout, const Facts& facts, const Limits& limits,
                     bool is_enough) const;
  uint64_t best_chunk_rows(const RecordLayout& layout, uint32_t threads) const;
  uint32_t most_threads() const;
  std::string explain(const RecordLayout& least, const Facts& facts) const;
  uint64_t reading_bytes(const RecordLayout& layout, const Facts& facts) const;
  void measure(RecordLayout& layout, const Facts& facts) const;
  void measure_decoders(RecordLayout& layout) const;

  const RecordWorkload& workload_;
  LoaderOptions options_;
  Facts facts_;
  ReadRoom known_;  // The most that surveys and reading have shown.
  Geometry geometry_;
  Limits limits_;
  RecordLayout layout_;
};

}  // namespace stoker
