#include "plan/window_plan.h"

#include <numeric>

namespace stoker {

uint64_t WindowPlan::row_at(uint32_t offset) const {
  const Stretch& stretch = *(std::ranges::upper_bound(stretches, offset, {}, &Stretch::offset) - 1);
  return stretch.picks[offset - stretch.offset];
}

WindowBuilder::WindowBuilder(Range positions, const std::vector<Range>& segments,
                             uint64_t longest_gap)
    : segments_(segments), longest_gap_(longest_gap) {
  plan_.positions = positions;
}

uint64_t WindowBuilder::segment_end(uint64_t row) const {
  return std::ranges::upper_bound(segments_, row, {}, &Range::end)->end;
}

void WindowBuilder::add(Range rows) {
  for (uint32_t i = 0; i < rows.size() && !offsets_.empty(); ++i)
    offsets_.push_back(plan_.rows + i);
  while (rows.size() > 0) {
    const Range part{rows.begin, std::min(rows.end, segment_end(rows.begin))};
    plan_.stretches.push_back({{part}, plan_.rows});
    word_ends_.push_back(plan_.words.size());
    plan_.rows += static_cast<uint32_t>(part.size());
    rows.begin = part.end;
  }
}

void WindowBuilder::add(std::span<uint64_t> rows) {
  if (offsets_.empty() && std::ranges::adjacent_find(rows) == rows.end()) return add_distinct(rows);
  if (offsets_.empty()) {
    offsets_.reserve(plan_.positions.size());
    offsets_.resize(plan_.rows);
    std::iota(offsets_.begin(), offsets_.end(), 0);
  }
  uint32_t count = 0;
  for (const uint64_t row : rows) {
    if (count == 0 || row != rows[count - 1]) rows[count++] = row;
    offsets_.push_back(plan_.rows + count - 1);
  }
  add_distinct(rows.first(count));
}

void WindowBuilder::add_distinct(std::span<const uint64_t> rows) {
  std::vector<PickWord>& words = plan_.words;
  while (!rows.empty()) {
    const uint64_t origin = rows.front();
    const uint64_t end = std::min(segment_end(origin), origin + INT32_MAX);
    const size_t first_word = words.size();
    if (words.empty()) words.reserve(plan_.positions.size());
    PickWord word{1, 0, 0};
    uint32_t count = 1;
    for (; count < rows.size() && rows[count] < end; ++count) {
      const auto offset = static_cast<uint32_t>(rows[count] - origin);
      if (offset - word.first >= 64) {
        if (rows[count] - rows[count - 1] > longest_gap_) break;
        words.push_back(std::exchange(word, {0, offset / 64 * 64, count}));
      }
      word.bits |= 1ULL << offset % 64;
    }
    words.push_back(word);
    const Range span{origin, rows[count - 1] + 1};
    if (span.size() == count) words.resize(first_word);
    plan_.stretches.push_back({{span, origin}, plan_.rows});
    word_ends_.push_back(words.size());
    plan_.rows += count;
    rows = rows.subspan(count);
  }
}

WindowPlan WindowBuilder::finish(const Permutation& permutation) && {
  for (size_t i = 0, first = 0; i < word_ends_.size(); first = word_ends_[i++])
    plan_.stretches[i].picks.words = std::span(plan_.words).subspan(first, word_ends_[i] - first);
  if (offsets_.empty()) plan_.permutation = permutation;
  plan_.indices.resize(offsets_.size());
  for (uint32_t i = 0; i < offsets_.size(); ++i) plan_.indices[i] = offsets_[permutation(i)];
  return std::move(plan_);
}

WindowPlan WindowBuilder::finish(std::span<const uint32_t> entries) && {
  if (std::ranges::is_sorted(entries)) return std::move(*this).finish(Permutation());
  std::vector<uint32_t> indices(entries.size());
  for (uint32_t i = 0; i < entries.size(); ++i)
    indices[entries[i]] = offsets_.empty() ? i : offsets_[i];
  offsets_.clear();
  WindowPlan plan = std::move(*this).finish(Permutation());
  plan.indices = std::move(indices);
  return plan;
}

}  // namespace stoker
