#pragma once

#include "loader/feeders/slice_decoder.h"

namespace stoker {

/// Passes a column's levels and values to a back end, as the numbers that a window holds. Those
/// that the file has as they are go untouched. Others are made by a GPU if they are ids, or else on
/// the host; and for a dictionary only once.
class SliceMapper final : public LevelsSink {
 public:
  SliceMapper(const Input& input, bool sink_makes_ids, SliceDecoder& decoder, SliceSink& sink,
              PageSink* pages = nullptr, BlockUse block_use = BlockUse::kNone)
      : input_(input),
        sink_makes_ids_(sink_makes_ids),
        decoder_(decoder),
        sink_(sink),
        pages_(pages),
        block_use_(block_use) {}

  void add_rows(const LevelsAndValues& data) override { sink_.add_rows(map(data)); }
  void add_dictionary(const LevelsAndValues& data, uint32_t first_entry) override {
    sink_.add_dictionary(map(data), first_entry);
  }
  PageSink* pages() override { return pages_; }
  BlockUse block_use() const override { return block_use_; }
  std::optional<PageSlice> map_unread(const LevelsAndValues& data) override;
  /// Valid until the next call.
  PageSlice map(const LevelsAndValues& data);

 private:
  const uint8_t* make_numbers(const LevelsAndValues& data);
  PageSlice leave_ids_to_sink(const LevelsAndValues& data);

  const Input& input_;
  bool sink_makes_ids_;
  SliceDecoder& decoder_;
  SliceSink& sink_;
  PageSink* pages_;
  BlockUse block_use_;
};

}  // namespace stoker
