#pragma once

#include "loader/feeders/cell_writer.h"
#include "loader/feeders/kept_dictionary.h"

namespace stoker {

/// Passes the entries of a column of strings on as lists of bytes, for consecutive rows of one row
/// group. Throws `Malformed` and `Shortfall`s.
///
/// A small dictionary goes to the window's heap once, and rows share its strings. Their pages are
/// then indices into a dictionary of spans, which a back end decodes as it would any numbers.
class StringFeeder final : public EntrySink {
 public:
  /// The most that a dictionary of spans takes.
  static constexpr uint64_t kMostSpanBytes = 8 * kPieceRows;
  /// What sharing may add to the heap for each row.
  static constexpr uint64_t kMostSharedBytes = 4;

  struct Sharing {
    /// Whether a dictionary of so many strings, with so many bytes in all, is worth sharing.
    bool suits(uint64_t strings, uint64_t letters) const;

    uint64_t rows = 0;
    /// The room that the cursor has for a dictionary of spans.
    uint64_t span_bytes = 0;
    PageSink* pages = nullptr;
  };

  StringFeeder(const ColumnType& column, KeptDictionary& dictionary, EntryDecoder& decoder,
               CellWriter::Buffers& buffers, PieceSink& sink, ChildBuffer& heap,
               const Sharing& sharing)
      : column_(column),
        dictionary_(dictionary),
        decoder_(decoder),
        buffers_(buffers),
        sink_(sink),
        heap_(heap),
        sharing_(sharing) {}

  void add_rows(const Entries& entries) override;
  void add_dictionary(const Entries& entries, uint32_t first_entry) override {
    is_shared_ = false;
    dictionary_.add(entries, first_entry, column_, decoder_);
  }
  PageSink* pages() override { return sharing_.pages; }
  std::optional<Piece> map_unread(const Entries& entries) override;

 private:
  /// Returns false if it is not worth it.
  bool share_dictionary();
  /// These set a span for each string.
  template <class Strings>
  void copy_strings(Strings& strings, uint32_t count);
  void copy_streamed_strings(const Entries& entries);
  template <class Strings>
  uint64_t copy_long_string(Strings& strings, uint64_t length);

  const ColumnType& column_;
  KeptDictionary& dictionary_;
  EntryDecoder& decoder_;
  CellWriter::Buffers& buffers_;
  PieceSink& sink_;
  ChildBuffer& heap_;
  Sharing sharing_;
  bool is_shared_ = false;
};

}  // namespace stoker
