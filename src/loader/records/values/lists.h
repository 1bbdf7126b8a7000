#pragma once

#include "base/arena.h"
#include "loader/records/values/value_writer.h"
#include "stoker/batch.h"

namespace stoker {

/// A batch has more values than a `Ragged`'s capacity, from row number `index` of the batch on.
struct OverCapacity : BadCell {
  OverCapacity(uint32_t which, const std::string& cause, uint32_t row)
      : BadCell(which, cause), index(row) {}
  uint32_t index;
};

/// Collects the `Ragged` features of a batch's rows, which come in any order and from any thread,
/// and then lays them end to end. Throws `RoomShortfall`.
class RaggedBuilder {
 public:
  static uint64_t footprint(const RecordProgram& program, uint64_t room);

  /// `memory` has the `footprint`.
  RaggedBuilder(const RecordProgram& program, uint64_t room, uint8_t* memory);

  void begin(uint32_t rows);
  void add_rows(uint32_t index, const RowTile& tile, ValueWriter& writer);
  void add_empty_rows(uint32_t index, uint32_t count);
  /// These two only once every row has been added.
  uint64_t items_in(uint32_t index) const;
  void copy_row(uint32_t to, uint32_t from);

  /// The bytes that `write` takes, which are no more than the room.
  uint64_t measure();
  /// Writes to `out`, and returns each feature's tensors as they will be at `destination`.
  std::vector<std::vector<Tensor>> write(uint8_t* out, uint8_t* destination) const;

 private:
  /// One column of one feature, in the stash. A row's lists lie as in a `Cell`.
  struct Stashed {
    const ListSource* source;
    uint32_t* counts;
    /// Where each row is. With one level of lists, it is set only for the first row of a run.
    const uint8_t** starts;

    CellLevel row(uint32_t index) const {
      return CellLevel(Cell::list(starts[index], counts[index]));
    }
  };

  void stash_flat(const Stashed& column, uint32_t index, const RowTile& tile, ValueWriter& writer);
  void stash_nested(const Stashed& column, uint32_t index, const Cell& cell, ValueWriter& writer);
  /// Makes each row a run.
  void split_runs();
  /// A feature's items at each level, summed over its columns and rows.
  std::vector<uint64_t> sum(const RaggedPlan& plan, std::span<const Stashed> columns) const;
  std::vector<Tensor> describe(const RaggedPlan& plan, const std::vector<uint64_t>& totals) const;
  void write_offsets(std::span<const Stashed> columns, uint32_t level, DType dtype,
                     uint8_t* out) const;
  void write_values(std::span<const Stashed> columns, const Tensor& tensor, uint8_t* out) const;

  const RecordProgram& program_;
  uint64_t room_;
  /// Holds the rows' lists, with their values converted.
  Arena stash_;
  std::vector<Stashed> columns_;
  std::vector<std::span<const Stashed>> features_;
  /// For the first row of each run, how many were stashed end to end with it.
  uint32_t* run_rows_;
  bool is_split_ = false;
  uint32_t rows_ = 0;
  std::vector<std::vector<Tensor>> tensors_;
};

}  // namespace stoker
