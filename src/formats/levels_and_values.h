#pragma once

#include <array>
#include <optional>

#include "base/byte_cursor.h"
#include "base/cancellation.h"
#include "base/host_memory.h"
#include "formats/column_type.h"
#include "formats/row_starts.h"

// What the columns of all tables are read as. Lists are flattened as in Parquet: there is an entry
// for each value, and for each null or empty list, with two levels that place it.
namespace stoker {

class FileChecks;

/// A column as one file stores it.
struct StoredColumn {
  ColumnType type;
  /// For each level of lists, the least definition level of an entry that is one of its items.
  std::vector<uint8_t> item_levels{};
  /// That of a value that is not null.
  uint8_t defined_level = 0;

  bool operator==(const StoredColumn&) const = default;
};

/// Strings, one after another.
class StringReader {
 public:
  /// Moves to the next string, and returns its length.
  virtual uint64_t next() = 0;
  /// As much of the string's rest as is at hand. Valid until the next call.
  virtual Bytes take() = 0;
  /// Moves over strings that are not wanted.
  virtual void skip(uint32_t count) {
    for (; count > 0; --count) next();
  }

  void copy(uint64_t length, uint8_t* out) {
    for (const uint8_t* const end = out + length; out < end;) {
      const Bytes part = take();
      out = std::copy(part.begin(), part.end(), out);
    }
  }

 protected:
  ~StringReader() = default;
};

/// A dictionary of strings that is too large to keep.
class StreamedDictionary {
 public:
  /// A reader whose next string is `entry`. Going back costs reading from the start.
  virtual StringReader& seek(uint32_t entry) = 0;

 protected:
  ~StreamedDictionary() = default;
};

/// A page slice, and what is needed beside it to read lists and strings.
struct LevelsAndValues {
  void pass_over_strings() const {
    if (strings != nullptr) strings->skip(slice.count);
  }

  /// Its `rows` are entries.
  PageSlice slice;
  const StoredColumn* stored = nullptr;
  /// For each entry, the level of the list that it adds to, or 0 if it begins a row. Null where
  /// each entry is a row.
  const uint8_t* repetitions = nullptr;
  /// False if the last row may go on.
  bool ends_row = true;
  /// If set, it stands for the page slice's values, and must be moved `slice.count` times.
  StringReader* strings = nullptr;
  /// If set, the page slice's indices are into this.
  StreamedDictionary* dictionary = nullptr;
  /// If set, it says where `repetitions` are 0, and may stand for them if the sink has no need.
  const RowStarts* row_starts = nullptr;
};

class PageSink;

/// Which plain values may be left in their `SnappyBlocks`.
enum class BlockUse : uint8_t { kNone, kDictionaries, kAll };

/// Takes the levels and values of a column in order. Their bytes are valid only during the call.
class LevelsSink {
 public:
  virtual void add_rows(const LevelsAndValues& data) = 0;
  /// Entries of the dictionary for the rows that follow. Entry 0 begins a new one.
  virtual void add_dictionary(const LevelsAndValues& data, uint32_t first_entry) = 0;

  /// For whoever has given it the last entries of a row, and has no more for now.
  virtual void finish() {}
  /// Whether `row_starts` alone would not do for one level of lists.
  virtual bool needs_repetitions() const { return true; }
  /// What takes whole pages in place of their levels and values, if anything does.
  virtual PageSink* pages() { return nullptr; }
  virtual BlockUse block_use() const { return BlockUse::kNone; }
  /// The page slice for levels and values that have no bytes, of a whole page or in blocks; nothing
  /// if the host must see them.
  virtual std::optional<PageSlice> map_unread(const LevelsAndValues& /*data*/) {
    return std::nullopt;
  }

 protected:
  ~LevelsSink() = default;
};

using RunTable = std::array<PackedRun, kSliceRows>;

/// Where the page slice being described keeps what is not in the file's own bytes.
struct SliceScratch {
  RunTable value_runs;
  RunTable level_runs;
  std::array<uint8_t, kSliceBytes + HostBuffer::kPadding> values;
  std::array<uint8_t, kSliceRows + HostBuffer::kPadding> levels;
  std::array<uint8_t, kSliceRows> repetitions;
  RowStarts row_starts;
};

/// One thread's scratch space, which a table's cursors borrow while it works on them. A format may
/// add to it.
class Workspace {
 public:
  Workspace(uint64_t limit, Meters& totals, const CancelFlag& stop)
      : meters(totals), cancelled(stop), memory_limit(limit, totals.host) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  virtual ~Workspace() = default;

  Meters& meters;
  const CancelFlag& cancelled;
  MemoryLimit memory_limit;
  SliceScratch scratch{};
  /// If null, a file is checked for changes after each read.
  FileChecks* checks = nullptr;
};

}  // namespace stoker
