#pragma once

#include "formats/levels_and_values.h"
#include "formats/packed.h"
#include "support.h"

namespace stoker::testing {

struct SeenEnough : std::exception {};

/// Holds the reader to what back ends rely on: that it has checked every offset and length.
class CheckingSink final : public LevelsSink {
 public:
  void add_rows(const LevelsAndValues& data) override {
    const PageSlice& slice = data.slice;
    check(data);
    const uint8_t* const levels = data.repetitions;
    require(rows_ > 0 || levels == nullptr || levels[0] == 0, "the first entry begins a row");
    rows_ += levels != nullptr ? std::count(levels, levels + slice.rows, 0) : slice.rows;
    for (uint32_t i = 0; levels != nullptr && i < slice.rows; ++i) {
      require(levels[i] <= data.stored->item_levels.size(), "repetitions are in range");
    }
  }

  void add_dictionary(const LevelsAndValues& data, uint32_t /*first_entry*/) override {
    check(data);
  }

  void check(const LevelsAndValues& data) {
    const PageSlice& slice = data.slice;
    require(slice.count <= slice.rows && slice.rows <= kSliceRows, "a page slice has few entries");
    spend(slice.rows);
    if (slice.count < slice.rows) {
      check_bytes(slice.levels);
      check_runs(slice.levels, slice.rows);
    }
    if (slice.count == 0) return;
    if (data.strings != nullptr) return check_strings(*data.strings, slice.count);
    check_bytes(slice.values);
    if (slice.coding == Coding::kPlain || slice.coding == Coding::kSplit) {
      require(slice.values.byte_count == slice.count * slice.format.file_size, "values are whole");
    } else {
      check_runs(slice.values, slice.count);
    }
  }

  uint64_t rows() const { return rows_; }

 private:
  static void check_runs(const Encoded& encoded, uint32_t count) {
    require(encoded.run_count > 0 && encoded.runs[0].first == 0, "runs hold every integer");
    for (uint32_t r = 0; r < encoded.run_count; ++r) {
      const PackedRun& run = encoded.runs[r];
      const uint64_t bits = uint64_t{end_of_run(encoded, r, count) - run.first} * run.width;
      require(run.bit_offset + bits <= 8 * encoded.byte_count, "runs lie in their bytes");
    }
  }

  static void check_bytes(const Encoded& encoded) {
    require(encoded.byte_count <= kSliceBytes, "a page slice has few bytes");
    touch(encoded.bytes, encoded.byte_count + 32);
  }

  void check_strings(StringReader& strings, uint32_t count) {
    for (uint32_t i = 0; i < count; ++i) {
      for (uint64_t left = strings.next(); left > 0;) {
        const Bytes part = strings.take();
        require(!part.empty() && part.size() <= left, "a string is as long as was said");
        touch(part.data(), part.size());
        spend(part.size());
        left -= part.size();
      }
    }
  }

  /// A few bytes can stand for any number of entries.
  void spend(uint64_t work) {
    if ((work_ += work) > kMiB) throw SeenEnough();
  }

  uint64_t rows_ = 0;
  uint64_t work_ = 0;
};

}  // namespace stoker::testing
