#pragma once

#include <string>

#include "dataset/selections/row_set.h"

namespace stoker {

/// What fixes the random choices of an epoch.
struct Draw {
  uint64_t seed = 0;
  uint64_t epoch = 0;
};

using SelectionPtr = std::shared_ptr<const Selection>;

/// Which rows of a catalog a dataset has, and how often. Each epoch is a list of `size()` rows, and
/// a *place* is an index into that list. Immutable.
class Selection {
 public:
  /// Stored, so the numbers must stay.
  enum class Kind : uint8_t { kSet, kList, kResampled, kConcat, kMix };

  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  virtual ~Selection() = default;

  virtual Kind kind() const = 0;
  uint64_t size() const { return size_; }
  /// All that any epoch may have.
  const RowSet& rows() const { return rows_; }
  /// Whether all epochs have the same list.
  bool is_fixed() const { return kind() <= Kind::kList; }
  /// No row comes more often in an epoch.
  virtual uint64_t most_copies() const = 0;

  /// Replaces each place by its row. It is quickest if they are in order.
  virtual void find(const Draw& draw, std::span<uint64_t> places) const = 0;
  /// What `find` takes, however few the places.
  virtual uint64_t scratch_bytes() const { return 0; }
  /// The same rows, listed so that close places have close rows, and a row's copies lie far apart.
  virtual const Selection& for_streaming() const { return *this; }
  /// For each of `rows()`, how often it comes in an epoch on average.
  virtual std::vector<double> expected_copies() const = 0;

  /// Leaves out the rows that `kept` lacks. The others come about as often as they did.
  virtual SelectionPtr restricted(const RowSet& kept) const = 0;

  /// Stored states hold it.
  virtual uint64_t hash(uint64_t seed) const = 0;
  /// Writes what its kind's loading function reads.
  virtual void save(Archive& archive) const = 0;

 protected:
  Selection() = default;

  RowSet rows_;
  uint64_t size_ = 0;
};

/// Rows for which `for_streaming` repeats a pass over the data, at the most.
constexpr uint64_t kMostPasses = 16;

/// Deals a sorted list of `size` rows into passes, in turn, and lays those end to end. Returns
/// where in the sorted list a place's row is.
inline uint64_t sorted_place(uint64_t place, uint64_t size, uint64_t passes) {
  const uint64_t shorter = size / passes;
  const uint64_t in_longer = size % passes * (shorter + 1);
  if (place < in_longer) return place % (shorter + 1) * passes + place / (shorter + 1);
  place -= in_longer;
  return place % shorter * passes + size % passes + place / shorter;
}

/// Each row once, in order.
SelectionPtr select_set(RowSet rows);
/// These rows, in this order.
SelectionPtr select_list(std::vector<uint64_t> rows);
/// The rows of epoch 0 whose places are set in `mask`.
SelectionPtr select_places(const Selection& selection, std::span<const uint64_t> mask);

std::vector<uint64_t> list_rows(const Selection& selection, Range places, const Draw& draw = {});

void save_selection(const Selection& selection, Archive& archive);
/// Throws `Malformed`.
SelectionPtr load_selection(Archive& archive, uint32_t depth = 0);

}  // namespace stoker
