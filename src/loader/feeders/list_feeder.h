#pragma once

#include "column/child_buffer.h"
#include "loader/feeders/piece_mapper.h"

namespace stoker {

/// Passes the entries of a column with one level of lists to a back end, and finds room for them in
/// a window's heap. The back end finds the rows in each piece; one that runs over several is
/// followed here. Throws `Malformed` and `RoomShortfall`.
class ListFeeder final : public EntrySink {
 public:
  /// `usual_block` is the room to take at a time for rows longer than a piece.
  ListFeeder(PieceMapper& mapper, BackendWorker& worker, uint32_t item_size, ChildBuffer& heap,
             uint64_t usual_block)
      : mapper_(mapper),
        worker_(worker),
        size_(item_size),
        heap_(heap),
        usual_block_(usual_block) {}

  void add_rows(const Entries& entries) override;
  void add_dictionary(const Entries& entries, uint32_t first_entry) override {
    mapper_.add_dictionary(entries, first_entry);
  }
  bool needs_repetitions() const override { return false; }
  BlockUse block_use() const override { return mapper_.block_use(); }
  std::optional<Piece> map_unread(const Entries& entries) override {
    return mapper_.map_unread(entries);
  }
  void finish() override { close_row(); }

 private:
  struct OpenRow {
    ListSpan span;
    bool is_null;
  };

  /// Returns where the entries go, which is straight after any row that is open.
  uint64_t make_room(uint32_t entries, bool is_long);
  void extend_row(uint32_t entries);
  void close_row();

  PieceMapper& mapper_;
  BackendWorker& worker_;
  uint32_t size_;
  ChildBuffer& heap_;
  uint64_t usual_block_;
  uint64_t taken_ = 0;
  Range room_;
  std::optional<OpenRow> open_;
};

}  // namespace stoker
