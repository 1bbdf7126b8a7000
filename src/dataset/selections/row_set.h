#pragma once

#include <memory>
#include <span>
#include <vector>

#include "stoker/dataset.h"

namespace stoker {

class Archive;

/// A set of rows, in about a bit a row at the most. A row's *rank* is the number of rows below it
/// in the set. Immutable, and copies share their bitmaps.
class RowSet {
 public:
  /// A bitmap covers so many rows at the most.
  static constexpr uint64_t kBlockRows = 1 << 16;

  RowSet() = default;
  /// They must be in order, and must not overlap.
  explicit RowSet(const std::vector<Range>& ranges);
  /// They must be in order, and may repeat.
  static RowSet of(std::span<const uint64_t> rows);

  uint64_t size() const { return size_; }
  uint64_t rank(uint64_t row) const;
  bool contains(uint64_t row) const { return rank(row + 1) > rank(row); }
  uint64_t at(uint64_t rank) const;
  /// Some consecutive rows from that one on: all of them, unless a bitmap has it.
  Range range_from(uint64_t rank) const;
  /// Writes the rows that have these ranks.
  void copy(Range ranks, uint64_t* out) const;
  /// Replaces each rank by its row. It is quickest if they are in order.
  void find(std::span<uint64_t> ranks) const;

  /// Ranges that hold all the rows, and begin and end with one.
  std::vector<Range> spans() const;
  /// The same, cut wherever a row group or file ends. `end_of` gives that of a row.
  std::vector<Range> segments(const std::function<uint64_t(uint64_t)>& end_of) const;
  /// Whether they hold no others.
  bool is_ranges() const { return is_ranges_; }

  /// The rows with these ranks, which must be in order.
  RowSet at(const std::vector<Range>& ranks) const;
  /// The rows whose ranks are set in `mask`, in which rank 0 is the lowest bit of the first word.
  RowSet where(std::span<const uint64_t> mask) const;
  /// The rows that lie in these ranges, which must be in order.
  RowSet within(const std::vector<Range>& ranges) const;
  /// The opposite of `where`: the ranks of those rows that `other` has too.
  std::vector<uint64_t> mask_of(const RowSet& other) const;
  /// With row `from` renumbered as `to`, and the others alike.
  RowSet moved(uint64_t from, uint64_t to) const;
  /// Adds rows that are all above its own.
  void append(const RowSet& other);

  /// Stored states hold it.
  uint64_t hash(uint64_t seed) const;
  void transfer(Archive& archive);

 private:
  struct Bitmap;
  struct Piece {
    /// From its first row to just after its last.
    Range rows;
    /// Counts from the first row. Null if the piece has every row.
    std::shared_ptr<const Bitmap> bitmap;
    uint64_t rank = 0;

    uint64_t size() const;
    void copy(Range ranks, uint64_t* out) const;
  };

  void add(Piece piece);
  void add(std::span<const uint64_t> rows);
  void add_part(const Piece& piece, Range ranks);
  std::vector<Piece>::const_iterator piece_at(uint64_t rank) const;

  std::vector<Piece> pieces_;
  uint64_t size_ = 0;
  bool is_ranges_ = true;
};

inline bool has_bit(std::span<const uint64_t> mask, uint64_t bit) {
  return (mask[bit / 64] >> bit % 64 & 1) != 0;
}
inline void set_bit(std::span<uint64_t> mask, uint64_t bit) { mask[bit / 64] |= 1ULL << bit % 64; }

}  // namespace stoker
