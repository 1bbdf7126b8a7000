#pragma once

#include "loader/feeders/slice_decoder.h"

namespace stoker {

/// Passes on the levels, values and strings of only the chosen rows, so that no other row is
/// converted, blamed, or given room in a window. Throws `Malformed`.
class RowPicker final : public LevelsSink {
 public:
  /// What it reserves of `memory`, when it first has rows to drop.
  static uint64_t memory_bytes() { return HostBuffer::cost(sizeof(Buffers)); }

  /// If `leaves_picks`, page slices that the sink passes on unread keep their picks, for the back
  /// end to apply. That cannot be done for lists.
  RowPicker(LevelsSink& sink, bool leaves_picks, SliceDecoder& decoder, HostBuffer& memory)
      : sink_(sink), leaves_picks_(leaves_picks), decoder_(decoder), memory_(memory) {}

  void add_rows(const LevelsAndValues& data) override;
  void add_dictionary(const LevelsAndValues& data, uint32_t first_entry) override {
    sink_.add_dictionary(data, first_entry);
  }
  bool needs_repetitions() const override { return sink_.needs_repetitions(); }
  PageSink* pages() override { return sink_.pages(); }
  BlockUse block_use() const override {
    return std::min(sink_.block_use(), leaves_picks_ ? BlockUse::kAll : BlockUse::kDictionaries);
  }
  std::optional<PageSlice> map_unread(const LevelsAndValues& data) override {
    return sink_.map_unread(data);
  }

 private:
  struct Buffers {
    /// The entries that are kept, and later the values.
    uint16_t kept[kSliceRows];
    /// Where each row begins, and later how many values come before each entry.
    uint16_t counts[kSliceRows + 1];
    RowStarts row_starts;
    PackedRun indices;
    uint8_t repetitions[kSliceRows];
    uint8_t levels[kSliceRows + HostBuffer::kPadding];
    uint8_t values[kSliceBytes];
  };

  Buffers& buffers() const { return *reinterpret_cast<Buffers*>(memory_.data()); }
  /// Each of these fills in a part of `kept`, and needs those before it.
  void keep_entries(const LevelsAndValues& data, LevelsAndValues& kept);
  void keep_levels(const PageSlice& slice, PageSlice& kept);
  void keep_values(const PageSlice& slice, PageSlice& kept);
  void keep_indices(const PageSlice& slice, PageSlice& kept);

  LevelsSink& sink_;
  bool leaves_picks_;
  SliceDecoder& decoder_;
  HostBuffer& memory_;
};

}  // namespace stoker
