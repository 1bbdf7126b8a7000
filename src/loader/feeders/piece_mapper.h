#pragma once

#include "loader/feeders/entry_decoder.h"

namespace stoker {

/// Passes a column's entries to a back end, as the numbers that a window holds. Those that the file
/// has as they are go untouched. Others are made by a GPU if they are ids, or else on the host; and
/// for a dictionary only once.
class PieceMapper final : public EntrySink {
 public:
  PieceMapper(const Input& input, bool sink_makes_ids, EntryDecoder& decoder, PieceSink& sink,
              PageSink* pages = nullptr, BlockUse block_use = BlockUse::kNone)
      : input_(input),
        sink_makes_ids_(sink_makes_ids),
        decoder_(decoder),
        sink_(sink),
        pages_(pages),
        block_use_(block_use) {}

  void add_rows(const Entries& entries) override { sink_.add_rows(map(entries)); }
  void add_dictionary(const Entries& entries, uint32_t first_entry) override {
    sink_.add_dictionary(map(entries), first_entry);
  }
  PageSink* pages() override { return pages_; }
  BlockUse block_use() const override { return block_use_; }
  std::optional<Piece> map_unread(const Entries& entries) override;
  /// Valid until the next call.
  Piece map(const Entries& entries);

 private:
  const uint8_t* make_numbers(const Entries& entries);
  Piece leave_ids_to_sink(const Entries& entries);

  const Input& input_;
  bool sink_makes_ids_;
  EntryDecoder& decoder_;
  PieceSink& sink_;
  PageSink* pages_;
  BlockUse block_use_;
};

}  // namespace stoker
