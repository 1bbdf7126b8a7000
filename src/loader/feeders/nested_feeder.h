#pragma once

#include <array>

#include "loader/feeders/cell_writer.h"
#include "loader/feeders/kept_dictionary.h"
#include "loader/feeders/row_assembler.h"

namespace stoker {

/// What one thread feeds columns with. It takes no memory until it is used.
struct FeedTools {
  /// For the rows of nested lists that wait to be written together. A longer one gets more.
  static constexpr uint64_t kRowBytes = 64 * kKiB;

  FeedTools(BackendWorker& worker, MemoryLimit& memory_limit)
      : decoder(memory_limit),
        writer(worker, memory_limit),
        row(memory_limit),
        rows(memory_limit) {}

  SliceDecoder decoder;
  CellWriter writer;
  RowAssembler row;
  HostBuffer rows;
};

/// Puts the rows of nested lists together on the host, and writes each level as a column. Where
/// only the lengths of lists are wanted, it just counts. Throws `Malformed` and `ReplanRequest`s.
class NestedFeeder final : public LevelsSink {
 public:
  NestedFeeder(const Input& input, KeptDictionary& dictionary, FeedTools& tools,
               const DecodeTarget& target, ChildBuffer& child_buffer)
      : input_(input),
        dictionary_(dictionary),
        tools_(tools),
        target_(target),
        child_buffer_(child_buffer) {
    tools.row.abandon();
  }

  void add_rows(const LevelsAndValues& data) override;
  void add_dictionary(const LevelsAndValues& data, uint32_t first_entry) override;
  void finish() override {
    close_row();
    flush();
  }

 private:
  void assemble(const LevelsAndValues& data);
  void count_items(const LevelsAndValues& data);
  void close_row();
  Cell& add_cell();
  void flush();

  const Input& input_;
  KeptDictionary& dictionary_;
  FeedTools& tools_;
  DecodeTarget target_;
  ChildBuffer& child_buffer_;
  std::array<Cell, 1024> cells_;
  uint32_t count_ = 0;
  uint64_t row_bytes_ = 0;
};

}  // namespace stoker
