#pragma once

#include "loader/feeders/nested_feeder.h"
#include "loader/sources/table_source.h"

namespace stoker {

/// What reads one input of a table, and keeps its place from one stretch to the next.
struct InputCursor {
  uint32_t input = 0;
  const CursorLayout* layout = nullptr;
  /// On the device. Its page follows.
  uint8_t* dictionary = nullptr;
  /// The back end's. Cursors that take turns with the same memory share it.
  uint64_t* last_upload = nullptr;
  /// Null for the row numbers.
  std::unique_ptr<TableCursor> pages{};
  std::unique_ptr<KeptDictionary> host_dictionary{};
};

/// Where the strings of a column on the host start among its window's handles.
inline uint64_t first_handle(const Input& input, const Layout& layout) {
  return input.first_column * layout.sizes.window_rows;
}

/// One thread's means of reading stretches of a table's columns into windows.
class ColumnReader {
 public:
  ColumnReader(const TableSource& source, const OpenSource::Setup& setup, BackendWorker& worker,
               StageClock& clock);
  ColumnReader(const ColumnReader&) = delete;
  ColumnReader& operator=(const ColumnReader&) = delete;
  ~ColumnReader() { setup_.meters.host.remove(catalog_.workspace_bytes()); }

  /// `child_buffer` is that of window buffer `buffer`. Throws `DataError` or a `ReplanRequest`.
  void read(InputCursor& cursor, const Stretch& stretch, uint32_t buffer,
            ChildBuffer& child_buffer);
  /// Throws a `DataError` if a file that was read has changed.
  void check_files() { checks_.finish(); }

 private:
  void feed(InputCursor& cursor, const Stretch& stretch, uint32_t buffer,
            ChildBuffer& child_buffer);
  void add_row_numbers(Range rows);
  void add_row_numbers(const Picks& picks);

  const TableSource& source_;
  const OpenSource::Setup& setup_;
  const TableCatalog& catalog_;
  BackendWorker& worker_;
  std::unique_ptr<Workspace> workspace_;
  FeedTools tools_;
  FileChecks checks_;
};

}  // namespace stoker
