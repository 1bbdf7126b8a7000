#pragma once

#include <cstdint>

#include <span>

#include "stoker/dtype.h"

// The description of work that a format hands to a back end. The format has checked every offset
// and length in it; only the values themselves may still be bad.
namespace stoker {

/// Small enough for one thread block, or a core's first-level cache.
constexpr uint32_t kSliceRows = 4096;
/// The most encoded bytes in a page slice's values, or in its levels.
constexpr uint32_t kSliceBytes = 48 * 1024;
/// The same for strings, which have no runs.
constexpr uint32_t kStringSliceBytes = 96 * 1024;

/// A row number has a row's position in so many low bits, and above them the number of its source.
constexpr uint32_t kRowIndexBits = 42;

/// A stretch of integers, each `base` plus `width` packed bits. A repeated value has no width.
struct PackedRun {
  uint64_t base;
  uint32_t bit_offset;
  uint16_t first;  // The index in the page slice of the run's first integer.
  uint8_t width;
};

/// Encoded bytes, which may be read 32 bytes past their end, and the runs in them if any.
struct Encoded {
  const uint8_t* bytes = nullptr;
  const PackedRun* runs = nullptr;
  uint32_t byte_count = 0;
  uint32_t run_count = 0;
};

enum class Coding : uint8_t {
  kPlain,       // One value after another.
  kSplit,       // Every value's first byte, then every value's second, and so on.
  kPacked,      // The runs hold the values.
  kDictionary,  // The runs hold indices into the current dictionary.
  kDelta,       // The runs hold differences, to be summed from `start`.
  kRowNumbers,  // No data: the values count up from `first_row`.
  kStrings,     // As `id_at` reads them.
  kItems,       // As `SliceSink::add_items` takes them, with its `nulls` for levels.
};

enum class Conversion : uint8_t { kTruncate, kIntegerDecimal, kBigEndianDecimal, kInt96 };

/// What is decoded in place of a value that its column's type cannot hold, and of a NaN among
/// integers. A fault is raised only where a batch uses one, so a dictionary or a row that is left
/// out raises none. Both are NaNs as floats, and are arbitrary as integers.
constexpr uint64_t kUnfit = 0x7ffb'2d1c'9e47'a365;
constexpr uint64_t kIntegerNan = kUnfit + 1;

/// How a value in the file becomes a value of its column's type.
struct ValueFormat {
  double divisor = 1;  // For decimals: ten to the power of `scale`.
  uint8_t scale = 0;
  uint8_t file_size = 0;
  uint8_t size = 0;
  Conversion conversion = Conversion::kTruncate;
  /// What any other conversion gives: int64, uint64 or float64.
  DType result = DType::kFloat64;

  bool operator==(const ValueFormat&) const = default;
};

class SlicePicks;
class SnappyBlocks;

/// Consecutive rows of one column, from one page.
struct PageSlice {
  Encoded values{};
  /// Used only if `count < rows`. A row is null unless its level is `defined_level`.
  Encoded levels{};
  ValueFormat format{};
  uint64_t first_row = 0;  // In the dataset.
  uint64_t start = 0;
  /// If set, the plain values have no bytes, but begin at byte `start` of what these hold.
  SnappyBlocks* blocks = nullptr;
  /// If set, only these of its rows are wanted, which are neither all nor none. For lists, its
  /// first entry then begins a row. Only a sink that asks for picks is given any.
  const SlicePicks* picks = nullptr;
  uint32_t rows = 0;
  uint32_t count = 0;  // Of values that are not null.
  uint32_t dictionary_size = 0;
  uint8_t defined_level = 0;
  Coding coding = Coding::kPlain;
  /// If not 0, the values are strings, or integers of type `integers`, and become ids of this size.
  uint8_t id_size = 0;
  DType integers = DType::kInt64;

  constexpr uint32_t result_size() const { return id_size > 0 ? id_size : format.size; }
};

/// Takes the page slices of a column in order. Their bytes are valid only during the call.
class SliceSink {
 public:
  virtual void add_rows(const PageSlice& slice) = 0;
  /// Entries of the dictionary for the rows that follow. Entry 0 begins a new one.
  virtual void add_dictionary(const PageSlice& slice, uint32_t first_entry) = 0;
  /// Copies items of the column's lists, already decoded, to byte `start` of its window. If any is
  /// null, they are at most `kSliceBytes`, `start` is a multiple of 32, and `nulls` has a bit for
  /// each byte, set where a null starts.
  virtual void add_items(uint64_t start, std::span<const uint8_t> items, const uint32_t* nulls) = 0;

 protected:
  ~SliceSink() = default;
};

}  // namespace stoker
