#pragma once

#include "dataset/selections/selection.h"

namespace stoker {

/// One of several selections whose catalogs lie end to end.
struct JoinedPart {
  SelectionPtr selection;
  /// Of its catalog, in the joined one.
  uint64_t first_row = 0;
  /// The places that it fills in an epoch.
  uint64_t quota = 0;
};

/// Parts that follow each other, or are interleaved. A part goes through its own epochs, one after
/// another, and each epoch of the whole takes its next `quota` rows.
class JoinedSelection final : public Selection {
 public:
  /// Some places that one of a part's own epochs fills.
  struct Group {
    const JoinedPart& part;
    Draw draw;
    /// In that epoch.
    std::span<uint64_t> places;
    /// Where each was among the places that were given.
    std::span<const uint32_t> entries;
  };

  JoinedSelection(Kind kind, std::vector<JoinedPart> parts);

  const std::vector<JoinedPart>& parts() const { return parts_; }
  /// For each part of a mix, how many of the places before this one it fills.
  std::vector<uint64_t> filled_before(uint64_t place) const;
  /// Which of a part's own epochs gives its row number `index` of an epoch, and at what place.
  std::pair<Draw, uint64_t> trace(size_t part, const Draw& draw, uint64_t index) const;
  void for_each_group(const Draw& draw, std::span<const uint64_t> places,
                      const std::function<void(const Group&)>& take) const;

  Kind kind() const override { return kind_; }
  uint64_t most_copies() const override;
  void find(const Draw& draw, std::span<uint64_t> places) const override;
  uint64_t scratch_bytes() const override;
  std::vector<double> expected_copies() const override;
  SelectionPtr restricted(const RowSet& kept) const override;
  uint64_t hash(uint64_t seed) const override;
  void save(Archive& archive) const override;

 private:
  /// How many of the first `places` that parts `first` to `end` fill go to the first half of those.
  uint64_t first_half(size_t first, size_t end, uint64_t places) const;
  /// The part that fills a place, and how many it has filled before.
  std::pair<size_t, uint64_t> locate(uint64_t place) const;

  Kind kind_;
  std::vector<JoinedPart> parts_;
  /// The sums of the quotas.
  std::vector<uint64_t> starts_{0};
};

/// `kind` is `kConcat`, where the quotas are the parts' sizes, or `kMix`.
SelectionPtr select_joined(Selection::Kind kind, std::vector<JoinedPart> parts);
SelectionPtr load_joined(Selection::Kind kind, Archive& archive, uint32_t depth);

}  // namespace stoker
