#include "dataset/selections/joined.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/archive.h"
#include "base/random.h"
#include "base/ranges.h"

namespace stoker {

JoinedSelection::JoinedSelection(Kind kind, std::vector<JoinedPart> parts)
    : kind_(kind), parts_(std::move(parts)) {
  for (const JoinedPart& part : parts_) {
    rows_.append(part.selection->rows().moved(0, part.first_row));
    starts_.push_back(size_ += part.quota);
  }
}

// Halving keeps each part within a few rows of its share, however many parts there are.
uint64_t JoinedSelection::first_half(size_t first, size_t end, uint64_t places) const {
  const uint64_t total = starts_[end] - starts_[first];
  const uint64_t half = starts_[std::midpoint(first, end)] - starts_[first];
  return static_cast<uint64_t>((__uint128_t{places} * half + total / 2) / total);
}

std::pair<size_t, uint64_t> JoinedSelection::locate(uint64_t place) const {
  if (kind_ == Kind::kConcat) {
    const size_t part = std::ranges::upper_bound(starts_, place) - starts_.begin() - 1;
    return {part, place - starts_[part]};
  }
  size_t first = 0;
  for (size_t end = parts_.size(); end - first > 1;) {
    const uint64_t before = first_half(first, end, place);
    const bool is_in_first = first_half(first, end, place + 1) > before;
    (is_in_first ? end : first) = std::midpoint(first, end);
    place = is_in_first ? before : place - before;
  }
  return {first, place};
}

std::vector<uint64_t> JoinedSelection::filled_before(uint64_t place) const {
  std::vector<uint64_t> filled;
  const auto divide = [&](const auto& self, size_t first, size_t end, uint64_t places) -> void {
    if (end - first == 1) return filled.push_back(places);
    const uint64_t half = first_half(first, end, places);
    self(self, first, std::midpoint(first, end), half);
    self(self, std::midpoint(first, end), end, places - half);
  };
  divide(divide, 0, parts_.size(), place);
  return filled;
}

std::pair<Draw, uint64_t> JoinedSelection::trace(size_t part, const Draw& draw,
                                                 uint64_t index) const {
  const uint64_t size = parts_[part].selection->size();
  const __uint128_t overall = __uint128_t{draw.epoch} * parts_[part].quota + index;
  return {{random_at(~draw.seed, part), static_cast<uint64_t>(overall / size)},
          static_cast<uint64_t>(overall % size)};
}

void JoinedSelection::for_each_group(const Draw& draw, std::span<const uint64_t> places,
                                     const std::function<void(const Group&)>& take) const {
  std::vector<std::vector<uint64_t>> indices(parts_.size());
  std::vector<std::vector<uint32_t>> entries(parts_.size());
  for (uint32_t entry = 0; entry < places.size(); ++entry) {
    const auto [part, index] = locate(places[entry]);
    indices[part].push_back(index);
    entries[part].push_back(entry);
  }
  for (size_t part = 0; part < parts_.size(); ++part) {
    std::vector<uint64_t>& own = indices[part];
    const uint64_t size = parts_[part].selection->size();
    for (size_t first = 0, end = 0; first < own.size(); first = end) {
      const auto [own_draw, place] = trace(part, draw, own[first]);
      // It wraps around if that epoch began in an earlier epoch of the whole.
      const uint64_t start = own[first] - place;
      for (; end < own.size() && own[end] - start < size; ++end) own[end] -= start;
      take({parts_[part], own_draw, std::span(own).subspan(first, end - first),
            std::span(entries[part]).subspan(first, end - first)});
    }
  }
}

void JoinedSelection::find(const Draw& draw, std::span<uint64_t> places) const {
  for_each_group(draw, places, [&](const Group& group) {
    group.part.selection->find(group.draw, group.places);
    for (size_t i = 0; i < group.places.size(); ++i)
      places[group.entries[i]] = group.part.first_row + group.places[i];
  });
}

uint64_t JoinedSelection::scratch_bytes() const {
  uint64_t most = 0;
  for (const JoinedPart& part : parts_) most = std::max(most, part.selection->scratch_bytes());
  return most;
}

uint64_t JoinedSelection::most_copies() const {
  uint64_t most = 1;
  for (const JoinedPart& part : parts_) {
    const uint64_t size = part.selection->size();
    const uint64_t epochs = divide_up(part.quota, size) + (part.quota % size != 0 ? 1 : 0);
    most = std::max(most, std::min(part.quota, epochs * part.selection->most_copies()));
  }
  return most;
}

std::vector<double> JoinedSelection::expected_copies() const {
  std::vector<double> all;
  for (const JoinedPart& part : parts_) {
    const double epochs =
        static_cast<double>(part.quota) / static_cast<double>(part.selection->size());
    for (const double copies : part.selection->expected_copies()) all.push_back(copies * epochs);
  }
  return all;
}

SelectionPtr JoinedSelection::restricted(const RowSet& kept) const {
  std::vector<JoinedPart> parts;
  for (const JoinedPart& part : parts_) {
    const RowSet& rows = part.selection->rows();
    const Range span{part.first_row + rows.at(0), part.first_row + rows.at(rows.size() - 1) + 1};
    const SelectionPtr left =
        part.selection->restricted(kept.within({span}).moved(part.first_row, 0));
    const uint64_t quota =
        (proportion(2 * part.quota, left->size(), part.selection->size()) + 1) / 2;
    parts.push_back({left, part.first_row, quota});
  }
  return select_joined(kind_, std::move(parts));
}

uint64_t JoinedSelection::hash(uint64_t seed) const {
  seed = random_at(seed, static_cast<uint64_t>(kind_));
  for (const JoinedPart& part : parts_)
    seed = part.selection->hash(random_at(random_at(seed, part.first_row), part.quota));
  return seed;
}

void JoinedSelection::save(Archive& archive) const {
  uint64_t count = parts_.size();
  archive(count);
  for (JoinedPart part : parts_) {
    archive(part.first_row, part.quota);
    save_selection(*part.selection, archive);
  }
}

SelectionPtr load_joined(Selection::Kind kind, Archive& archive, uint32_t depth) {
  uint64_t count = 0;
  archive(count);
  std::vector<JoinedPart> parts;
  for (uint64_t end = 0; parts.size() < count;) {
    JoinedPart& part = parts.emplace_back();
    archive(part.first_row, part.quota);
    part.selection = load_selection(archive, depth + 1);
    const RowSet& rows = part.selection->rows();
    if (part.selection->size() == 0 || part.first_row < end) throw Malformed("a part is misplaced");
    end = part.first_row + rows.at(rows.size() - 1) + 1;
  }
  return select_joined(kind, std::move(parts));
}

SelectionPtr select_joined(Selection::Kind kind, std::vector<JoinedPart> parts) {
  std::erase_if(parts, [](const JoinedPart& part) { return part.quota == 0; });
  const auto all = [&](Selection::Kind most) {
    return std::ranges::all_of(parts, [&](const JoinedPart& part) {
      return kind == Selection::Kind::kConcat && part.selection->kind() <= most;
    });
  };
  const bool is_set = all(Selection::Kind::kSet);
  const bool is_fixed = all(Selection::Kind::kList);
  auto joined = std::make_shared<const JoinedSelection>(kind, std::move(parts));
  if (is_set) return select_set(joined->rows());
  if (is_fixed) return select_list(list_rows(*joined, {0, joined->size()}));
  return joined;
}

}  // namespace stoker
