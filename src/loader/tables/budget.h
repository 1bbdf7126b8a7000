#pragma once

#include <optional>
#include <vector>

#include "device/backend.h"
#include "loader/limits.h"
#include "loader/records/row_source.h"
#include "loader/tables/workload.h"

namespace stoker {

/// The sizes of everything in a pipeline.
struct Layout {
  struct Column {
    /// The cursors that divide a lane's part of each window. A column of lists can be most of the
    /// work.
    uint32_t stripes = 1;
    /// So many sets of those take the windows in turn, and so can work on several at once.
    uint32_t turns = 1;
    /// The heap that each takes at a time for lists that are longer than a piece.
    uint64_t heap_block = 0;
    /// Where each keeps a whole page from one window to the next.
    uint64_t page_slot = 0;
    BlockUse block_use = BlockUse::kNone;

    uint32_t cursors() const { return stripes * turns; }
  };

  BackendShape shape;
  uint32_t lanes = 1;
  uint64_t slab_batches = 1;
  std::vector<parquet::Footprint> footprints;
  uint64_t fetch_room = 0;
  RowRoom room;
  uint32_t most_stripes = 1;

  // These follow from those above.
  std::vector<Column> columns;
  uint64_t slab_bytes = 0;
  /// The room for ragged tensors: the last part of a slab, or else an annex.
  uint64_t slab_list_bytes = 0;
  uint64_t annex_bytes = 0;
  /// One block of device memory holds the windows, each cursor's dictionary and page, and then the
  /// back end's scratch.
  uint64_t dictionaries_offset = 0;
  uint64_t scratch_offset = 0;
  uint64_t arena_bytes = 0;
  uint64_t pinned_bytes = 0;
  uint64_t thread_allowance = 0;
  /// The most that is ever in use.
  Limits need;
};

/// A GPU did not accept a whole page, so the host must read them all.
struct PageRefusal : Shortfall {};

/// Turns limits on memory into a shuffle geometry and a layout. After a `BudgetError`, the
/// earlier ones still stand.
class Budget {
 public:
  Budget(const Workload& workload, const LoaderOptions& options);

  /// Has no rows if there is no shuffling.
  const Geometry& geometry() const { return geometry_; }
  const Limits& limits() const { return limits_; }
  /// Each squeeze takes a quarter off the device memory, as far as that is possible.
  Layout layout(uint32_t squeezes) const;

  /// Takes the geometry of a saved state in place of the default.
  void adopt(const Geometry& geometry);
  void cover(const Shortfall& shortfall);

 private:
  /// What metadata suggested, or running has since shown.
  struct Facts {
    std::optional<Geometry> adopted;
    std::vector<parquet::Footprint> footprints;
    RowRoom room;
  };

  void settle_or_explain(Facts facts, Occasion occasion);
  void settle(const Facts& facts);
  Geometry default_geometry(uint64_t memory) const;
  Layout smallest(const Geometry& geometry, const Facts& facts) const;
  Layout grown(Layout layout, const Limits& limits) const;
  void measure(Layout& layout) const;
  void measure_lists(Layout& layout) const;
  uint32_t most_workers() const;

  const Workload& workload_;
  LoaderOptions options_;
  std::vector<parquet::Footprint> known_;  // The most that surveys and reading have shown.
  bool may_take_pages_;
  bool may_take_blocks_;
  /// Lists are shuffled alike, whether this pipeline reads them or the one for records does.
  std::optional<RowSizes> row_sizes_;
  Facts facts_;
  Geometry geometry_;
  Limits limits_;
  Layout layout_;
};

}  // namespace stoker
