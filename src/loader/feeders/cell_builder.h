#pragma once

#include "loader/feeders/kept_dictionary.h"
#include "loader/feeders/row_assembler.h"

namespace stoker {

/// What one thread builds cells with.
struct CellTools {
  explicit CellTools(Allowance& allowance) : decoder(allowance), row(allowance) {}

  EntryDecoder decoder;
  RowAssembler row;
};

/// Turns the entries of some whole rows into cells, whose lists and strings go to a heap.
class CellBuilder final : public EntrySink {
 public:
  /// The most of the heap that a builder takes and leaves unused, beside a sixteenth of its
  /// strings.
  static constexpr uint64_t kBlockBytes = 1024;

  CellBuilder(const ColumnType& column, KeptDictionary& dictionary, CellTools& tools, Arena& heap,
              Cell* cells)
      : column_(column),
        dictionary_(dictionary),
        decoder_(tools.decoder),
        row_(tools.row),
        heap_(heap),
        next_(cells) {}

  void add_rows(const Entries& entries) override;
  void add_dictionary(const Entries& entries, uint32_t first_entry) override {
    dictionary_.add(entries, first_entry, column_, decoder_);
  }
  /// Follows the last entries.
  void finish() {
    if (row_.is_open()) *next_++ = row_.close(heap_);
  }

 private:
  void add_numbers(const Entries& entries);
  void add_strings(const Entries& entries);
  void add_streamed_strings(const Entries& entries);
  /// For whole rows of one level of numbers. Returns false if a number is null.
  bool add_simple_lists(const Entries& entries);
  void add_lists(const Entries& entries);
  Cell copy_next(StringReader& strings);

  const ColumnType& column_;
  KeptDictionary& dictionary_;
  EntryDecoder& decoder_;
  RowAssembler& row_;
  Arena& heap_;
  Cell* next_;
  /// Short strings share blocks, so that threads seldom meet at the heap.
  std::span<uint8_t> block_;
};

}  // namespace stoker
