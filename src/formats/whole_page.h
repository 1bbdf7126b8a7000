#pragma once

#include "base/portable.h"
#include "formats/page_slice.h"

// A GPU can take a Parquet page as it lies in the file. Unlike a page slice, nothing in it has been
// checked.
namespace stoker {

/// A page of a column with no lists, whose values are plain or indices into a dictionary.
struct WholePage {
  /// Stored or not. Most writers end a page at 20,000 rows of up to 8 bytes, or else once so many
  /// rows have taken it past 1 MiB.
  static constexpr uint32_t kSmallBytes = 192 * kKiB;
  static constexpr uint32_t kMostBytes = kMiB + kSmallBytes;
  static constexpr uint32_t kMostRows = 512 * 1024;

  /// Definition levels of one bit.
  enum class Levels : uint8_t { kNone, kBeforeContent, kInContent };
  /// What the GPU must still decompress the content from.
  enum class Codec : uint8_t { kNone, kSnappy, kZstd, kGzip };

  STOKER_SHARED bool is_compressed() const { return codec != Codec::kNone; }
  bool is_small() const { return content_bytes <= kSmallBytes; }

  uint32_t rows = 0;
  uint32_t stored_bytes = 0;
  /// The stored bytes that are levels, if those come before the content.
  uint32_t level_bytes = 0;
  /// Where among the stored bytes the content starts, or else its frame or first element.
  uint32_t content_start = 0;
  uint32_t content_bytes = 0;
  /// Of a plain number, or of the id that a plain string becomes. 0 for indices.
  uint8_t value_bytes = 0;
  bool has_strings = false;
  /// If not, its index has no room for them, and one that has nulls after all is refused.
  bool may_have_nulls = true;
  Levels levels = Levels::kNone;
  Codec codec = Codec::kNone;
};

/// Consecutive rows of a whole page.
struct PageRows {
  enum class Origin : uint8_t {
    kNew,
    /// Later rows will be wanted too.
    kNewToKeep,
    kKept,
    /// A new page, whose rows are all the entries of the dictionary for the rows that follow.
    kDictionary,
  };

  WholePage page;
  Origin origin = Origin::kNew;
  uint32_t first = 0;  // In the page.
  /// It has no bytes, and its `count` is unknown.
  PageSlice slice;
};

/// Takes a column's whole pages, in order with its slices. It keeps one page at a time.
class PageSink {
 public:
  virtual bool can_take(const WholePage& page) const = 0;
  virtual bool can_keep(const WholePage& page) const = 0;
  /// Whether the next rows to be wanted will be elsewhere, so that no page is worth keeping.
  virtual bool jumps() const { return false; }
  /// Where the stored bytes of a new page go, before its rows are added. `kPageSlack` more may be
  /// written. The page may then turn out to need no decompressing.
  virtual uint8_t* memory_for(const WholePage& page, PageRows::Origin origin) = 0;
  virtual void add_page_rows(const PageRows& rows) = 0;

  static constexpr uint32_t kPageSlack = 128;

 protected:
  ~PageSink() = default;
};

}  // namespace stoker
