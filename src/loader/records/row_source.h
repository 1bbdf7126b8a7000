#pragma once

#include <functional>

#include "dataset/tables/table_catalog.h"
#include "loader/records/row_window.h"
#include "loader/records/values/row_tile.h"
#include "loader/row_room.h"
#include "plan/order.h"
#include "plan/share.h"

// Where the cells of rows come from: records that are parsed, or a table's columns.
namespace stoker {

/// What metadata shows of the rows. Sizes are in bytes.
struct RowSizes : RowSpread {
  /// What a row takes of a window's table.
  uint64_t handle_bytes = 0;

  /// The heap that a lane may leave unused, and the memory that it reads with.
  uint64_t lane_slack = 0;
  uint64_t place_bytes = 1;
  /// How much of the heap is worth a thread's turn.
  uint64_t chunk_bytes = 0;
  /// Rows are read one by one, and need no window.
  bool is_random_access = false;
  /// Seeking costs reading all that comes before in the file.
  bool is_compressed = false;
};

/// The memory that reading is allowed. It grows when it runs short.
struct ReadRoom {
  /// For each slot of a table.
  std::vector<parquet::Footprint> footprints;
  /// For a thread's lists from records.
  uint64_t parsing = 0;
};

/// Consecutive positions of a window, or copies of one.
struct RowChunk {
  uint64_t position_of(uint64_t index) const { return span.position + (span.stand_in ? 0 : index); }
  /// Where row number `index` is in the window before that is permuted.
  uint32_t offset_of(uint64_t index) const {
    return plan.permutation(static_cast<uint32_t>(position_of(index) - plan.positions.begin));
  }

  const WindowPlan& plan;
  /// Null where rows are read one by one.
  const RowWindow* window;
  Span span;
};

class TileSink {
 public:
  /// Strings that are not in lists stay in place until the next `flush`.
  virtual void add(const RowTile& tile) = 0;
  virtual void flush() = 0;

 protected:
  ~TileSink() = default;
};

/// One thread's access to the rows. Throws `DataError` or a `Shortfall`.
class RowReader {
 public:
  virtual ~RowReader() = default;

  /// Each feed must be given the windows in order.
  virtual void fill(uint32_t feed, const WindowPlan& plan, RowWindow& window) = 0;
  virtual void deliver(const RowChunk& chunk, TileSink& sink) = 0;
};

/// The open files and cursors of one pipeline. It and its readers meter their own memory.
class RowSupply {
 public:
  struct Setup {
    const ReadRoom& room;
    uint32_t lanes;
    Meters& meters;
    parquet::PageIndex& page_index;
    const CancelFlag& cancelled;
    /// Null if no file is remote.
    RemoteReading* remote;
    /// Those of the epoch's order that will be read.
    std::vector<Range> positions;
  };

  virtual ~RowSupply() = default;

  /// `buffer` is for records that are read one by one.
  virtual std::unique_ptr<RowReader> make_reader(std::span<uint8_t> buffer, StageClock& clock) = 0;
};

/// Some slots of a dataset. It never changes.
class RowSource {
 public:
  struct Sampler {
    /// May throw `Malformed`, which goes to `refuse` as a fault in parsing does.
    std::function<void(const Cell&)> take;
    std::function<void(RowPlace, const Malformed&)> refuse;
    const CancelFlag& cancelled;
  };

  virtual ~RowSource() = default;

  /// The dataset's rows, in pieces that each lie in one row group or file. Those of a file of
  /// records are together.
  const std::vector<std::vector<Range>>& segments() const { return segments_; }
  virtual RowSizes sizes() const = 0;
  /// Looks at one slot of a few rows.
  virtual void sample(uint32_t slot, const Sampler& sampler) const = 0;

  virtual ReadRoom first_room() const = 0;
  /// What a slower look at the metadata shows.
  virtual ReadRoom thorough_room() const { return first_room(); }
  virtual uint64_t lane_bytes(const ReadRoom& room) const = 0;
  virtual uint64_t thread_bytes(const ReadRoom& room) const = 0;

  virtual FetchDemand demand(uint32_t lanes) const = 0;
  /// Into how many parts the filling of a window is divided.
  virtual uint32_t feeds(uint32_t lanes) const = 0;
  virtual std::unique_ptr<RowSupply> open(const RowSupply::Setup& setup) const = 0;

 protected:
  static constexpr uint64_t kMostSamples = 64;
  static constexpr uint64_t kMostSampledBytes = 32 * kMiB;

  std::vector<std::vector<Range>> segments_;
};

/// The dataset and the slots must outlive what these return.
std::unique_ptr<RowSource> record_source(const Dataset& dataset, const std::vector<Slot>& slots);
std::unique_ptr<RowSource> table_source(const Dataset& dataset, const std::vector<Slot>& slots);

/// The most that a table's rows take of a window's heap, and of a thread's own memory.
uint64_t most_cell_bytes(const Census& census, const std::vector<Slot>& slots, uint64_t window_rows,
                         uint32_t lanes);
uint64_t most_assembling_bytes(const Census& census, const std::vector<Slot>& slots);

/// Names the column too, if the error is a `BadCell`.
[[noreturn]] void throw_row_error(const Catalog& catalog, const std::vector<Slot>& slots,
                                  RowPlace place, const Malformed& error);

}  // namespace stoker
