#pragma once

#include "device/cpu/kernels.h"
#include "loader/records/values/record_program.h"
#include "loader/records/values/row_tile.h"

namespace stoker {

/// The innermost items of a cell: numbers, bytes, or strings that become ids.
struct Leaves {
  const uint8_t* data = nullptr;
  uint64_t count = 0;
  /// A flag for each number, if any is null.
  const uint8_t* nulls = nullptr;
  /// If they are strings.
  const uint8_t* lengths = nullptr;
};

/// One thread's means of converting the values of cells, and writing them end to end. They are
/// gathered first, so that short lists too are converted by vectorised loops. Throws `BadCell`.
class ValueWriter {
 public:
  explicit ValueWriter(std::span<const Slot> slots = {}) : slots_(slots) {}

  /// Drops anything that was not flushed.
  void begin(uint32_t slot, const IdMap& ids, const Element& element, uint8_t* out);
  /// For numbers that are not cells', and need no ids made.
  void begin(const Element& element, uint8_t* out);
  /// What is added from now on goes there.
  void aim(uint8_t* out) {
    flush();
    out_ = out;
  }
  void flush();
  bool only_copies() const { return only_copies_; }

  /// The leaves point into the cell.
  Leaves leaves_of(const Cell& cell, const ListSource& source) const {
    if (cell.is_null != 0) return {};
    if (source.is_promoted) {
      return hashes_strings_
                 ? Leaves{cell.data, 1, nullptr, reinterpret_cast<const uint8_t*>(&cell.count)}
                 : Leaves{reinterpret_cast<const uint8_t*>(&cell.bits), 1};
    }
    CellLevel level(cell);
    level.descend(source.depth - 1);
    if (hashes_strings_) return {level.data + 4 * level.count, level.count, nullptr, level.data};
    return {level.data, level.count,
            cell.has_null_items ? level.data + level.count * size_ : nullptr};
  }

  void add(const Leaves& leaves, uint64_t first, uint64_t count);
  void add_nulls(uint64_t count);
  /// One value from each of the tile's rows, straight after `begin`.
  void add_column(const RowTile& tile, View view);

 private:
  static constexpr uint32_t kRoom = cpu::kTileRows;
  static_assert(kRoom >= RowTile::kMostRows);

  void add_strings(const Leaves& leaves, uint64_t first, uint64_t count);
  /// Returns the flags of the values to come.
  uint8_t* admit_nulls();

  std::span<const Slot> slots_;
  cpu::Kernels kernels_ = cpu::choose_kernels();
  uint32_t slot_ = 0;
  const IdMap* ids_ = nullptr;  // Null if there are none.
  const Element* element_ = nullptr;
  bool hashes_strings_ = false;
  bool only_copies_ = false;
  uint32_t size_ = 0;  // Of a gathered value.
  uint8_t* out_ = nullptr;

  uint32_t gathered_ = 0;
  bool has_nulls_ = false;
  cpu::ConvertScratch scratch_;
  alignas(64) uint8_t values_[8 * kRoom];
  alignas(64) uint8_t mapped_[8 * kRoom];
  alignas(64) uint8_t results_[8 * kRoom];
  uint8_t nulls_[kRoom];
};

}  // namespace stoker
