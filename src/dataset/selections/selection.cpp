#include "dataset/selections/selection.h"

#include <algorithm>
#include <numeric>

#include "base/archive.h"
#include "base/hash.h"
#include "dataset/selections/joined.h"
#include "dataset/selections/resampled.h"

namespace stoker {
namespace {

class SetSelection final : public Selection {
 public:
  explicit SetSelection(RowSet rows) {
    rows_ = std::move(rows);
    size_ = rows_.size();
  }

  Kind kind() const override { return Kind::kSet; }
  uint64_t most_copies() const override { return 1; }
  void find(const Draw& /*draw*/, std::span<uint64_t> places) const override { rows_.find(places); }
  std::vector<double> expected_copies() const override { return std::vector(size_, 1.0); }
  SelectionPtr restricted(const RowSet& kept) const override {
    return select_set(rows_.where(rows_.mask_of(kept)));
  }
  uint64_t hash(uint64_t seed) const override { return rows_.hash(seed); }
  void save(Archive& archive) const override { RowSet(rows_).transfer(archive); }
};

class ListSelection final : public Selection {
 public:
  ListSelection(std::vector<uint64_t> list, RowSet rows, uint64_t most_copies,
                SelectionPtr for_streaming)
      : list_(std::move(list)),
        most_copies_(most_copies),
        for_streaming_(std::move(for_streaming)),
        hash_(hash_bytes({reinterpret_cast<const uint8_t*>(list_.data()), 8 * list_.size()}, 0)) {
    rows_ = std::move(rows);
    size_ = list_.size();
  }

  Kind kind() const override { return Kind::kList; }
  uint64_t most_copies() const override { return most_copies_; }
  void find(const Draw& /*draw*/, std::span<uint64_t> places) const override {
    for (uint64_t& place : places) place = list_[place];
  }
  const Selection& for_streaming() const override {
    return for_streaming_ ? *for_streaming_ : *this;
  }

  std::vector<double> expected_copies() const override {
    std::vector<uint64_t> sorted = list_;
    std::ranges::sort(sorted);
    std::vector<double> copies;
    for (size_t i = 0; i < sorted.size(); ++i) {
      if (i == 0 || sorted[i] != sorted[i - 1]) copies.push_back(0);
      ++copies.back();
    }
    return copies;
  }

  SelectionPtr restricted(const RowSet& kept) const override {
    std::vector<uint64_t> list = list_;
    std::erase_if(list, [&](uint64_t row) { return !kept.contains(row); });
    return select_list(std::move(list));
  }

  uint64_t hash(uint64_t seed) const override { return seed ^ hash_; }
  void save(Archive& archive) const override {
    std::vector<uint64_t> list = list_;
    archive(list);
  }

 private:
  std::vector<uint64_t> list_;
  uint64_t most_copies_;
  SelectionPtr for_streaming_;
  uint64_t hash_;
};

}  // namespace

SelectionPtr select_set(RowSet rows) {
  return std::make_shared<const SetSelection>(std::move(rows));
}

SelectionPtr select_list(std::vector<uint64_t> rows) {
  if (std::ranges::adjacent_find(rows, std::greater_equal{}) == rows.end())
    return select_set(RowSet::of(rows));
  std::vector<uint64_t> sorted = rows;
  std::ranges::sort(sorted);
  uint64_t most_copies = 1;
  for (size_t i = 1; i < sorted.size(); ++i) most_copies += sorted[i] == sorted[i - most_copies];
  const RowSet set = RowSet::of(sorted);
  SelectionPtr for_streaming = select_set(set);
  if (most_copies > 1) {
    std::vector<uint64_t> dealt(sorted.size());
    for (size_t i = 0; i < dealt.size(); ++i)
      dealt[i] = sorted[sorted_place(i, dealt.size(), std::min(most_copies, kMostPasses))];
    for_streaming = std::make_shared<ListSelection>(std::move(dealt), set, most_copies, nullptr);
  }
  return std::make_shared<ListSelection>(std::move(rows), set, most_copies, for_streaming);
}

std::vector<uint64_t> list_rows(const Selection& selection, Range places, const Draw& draw) {
  constexpr uint64_t kAtOnce = 1 << 20;
  std::vector<uint64_t> rows(places.size());
  std::iota(rows.begin(), rows.end(), places.begin);
  for (size_t done = 0; done < rows.size(); done += kAtOnce)
    selection.find(draw, std::span(rows).subspan(done, std::min(kAtOnce, rows.size() - done)));
  return rows;
}

SelectionPtr select_places(const Selection& selection, std::span<const uint64_t> mask) {
  if (selection.kind() == Selection::Kind::kSet) return select_set(selection.rows().where(mask));
  std::vector<uint64_t> rows = list_rows(selection, {0, selection.size()});
  size_t count = 0;
  for (size_t place = 0; place < rows.size(); ++place) {
    if (has_bit(mask, place)) rows[count++] = rows[place];
  }
  rows.resize(count);
  return select_list(std::move(rows));
}

void save_selection(const Selection& selection, Archive& archive) {
  Selection::Kind kind = selection.kind();
  archive(kind);
  selection.save(archive);
}

SelectionPtr load_selection(Archive& archive, uint32_t depth) {
  constexpr uint32_t kDeepest = 256;
  if (depth > kDeepest) throw Malformed("its mixes are nested too deeply");
  Selection::Kind kind{};
  archive(kind);
  RowSet set;
  std::vector<uint64_t> list;
  switch (kind) {
    case Selection::Kind::kSet:
      archive(set);
      return select_set(std::move(set));
    case Selection::Kind::kList:
      archive(list);
      return select_list(std::move(list));
    case Selection::Kind::kResampled:
      return load_resampled(archive);
    case Selection::Kind::kConcat:
    case Selection::Kind::kMix:
      return load_joined(kind, archive, depth);
  }
  throw Malformed("its rows were chosen in a way that this release does not know");
}

}  // namespace stoker
