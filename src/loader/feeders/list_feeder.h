#pragma once

#include "column/child_buffer.h"
#include "loader/feeders/slice_mapper.h"

namespace stoker {

/// Passes the levels and values of a column with one level of lists to a back end, and finds room
/// for them in a window's child buffer. The back end finds the rows in each page slice; one that
/// runs over several is followed here. Throws `Malformed` and `CapacityRequest`.
class ListFeeder final : public LevelsSink {
 public:
  /// `usual_block` is the bytes to take at a time for rows longer than a page slice.
  ListFeeder(SliceMapper& mapper, BackendWorker& worker, uint32_t item_size,
             ChildBuffer& child_buffer, uint64_t usual_block)
      : mapper_(mapper),
        worker_(worker),
        size_(item_size),
        child_buffer_(child_buffer),
        usual_block_(usual_block) {}

  void add_rows(const LevelsAndValues& data) override;
  void add_dictionary(const LevelsAndValues& data, uint32_t first_entry) override {
    mapper_.add_dictionary(data, first_entry);
  }
  bool needs_repetitions() const override { return false; }
  BlockUse block_use() const override { return mapper_.block_use(); }
  std::optional<PageSlice> map_unread(const LevelsAndValues& data) override {
    return mapper_.map_unread(data);
  }
  void finish() override { close_row(); }

 private:
  struct OpenRow {
    OffsetLength list;
    bool is_null;
  };

  /// Returns where the entries go, which is straight after any row that is open.
  uint64_t make_room(uint32_t entries, bool is_long);
  void extend_row(uint32_t entries);
  void close_row();

  SliceMapper& mapper_;
  BackendWorker& worker_;
  uint32_t size_;
  ChildBuffer& child_buffer_;
  uint64_t usual_block_;
  uint64_t taken_ = 0;
  Range unused_;
  std::optional<OpenRow> open_;
};

}  // namespace stoker
