#include "features/vocabulary_layout.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr uint64_t kAlignment = 256;

template <class Visit>
void for_each_array(Vocabulary::Arrays& arrays, Visit visit) {
  visit(arrays.slots);
  visit(arrays.integers);
  visit(arrays.ends);
  visit(arrays.letters);
}

uint64_t bytes_of(const Vocabulary* vocabulary) {
  Vocabulary::Arrays arrays = vocabulary->arrays();
  uint64_t bytes = 0;
  for_each_array(arrays, [&](auto array) { bytes += round_up(array.size_bytes(), kAlignment); });
  return bytes;
}

}  // namespace

VocabularyLayout::VocabularyLayout(const Program& program, uint64_t capacity) {
  std::vector<const Vocabulary*> wanted;
  for (const Input& input : program.inputs) {
    if (input.ids.vocabulary && !input.ids.needs_host() && input.depth <= 1)
      wanted.push_back(input.ids.vocabulary.get());
  }
  std::ranges::stable_sort(wanted, {}, bytes_of);
  for (const Vocabulary* vocabulary : wanted) {
    if (bytes_ + bytes_of(vocabulary) > capacity ||
        !firsts_.emplace(vocabulary, copies_.size()).second)
      continue;
    Vocabulary::Arrays arrays = vocabulary->arrays();
    for_each_array(arrays, [&](auto array) {
      copies_.push_back(
          {bytes_, {reinterpret_cast<const uint8_t*>(array.data()), array.size_bytes()}});
      bytes_ += round_up(array.size_bytes(), kAlignment);
    });
  }
}

bool VocabularyLayout::makes_ids(const Input& input) const {
  if (input.ids.needs_host()) return false;
  return input.ids.buckets > 0 || firsts_.contains(input.ids.vocabulary.get());
}

std::vector<IdTable> VocabularyLayout::tables(const Program& program, const uint8_t* device) const {
  std::vector<IdTable> tables;
  for (const ColumnPlan& column : program.columns) {
    const Input& input = program.inputs[column.input];
    IdTable& table = tables.emplace_back(makes_ids(input) ? input.ids.table() : IdTable{});
    const auto first = firsts_.find(input.ids.vocabulary.get());
    if (first == firsts_.end() || !makes_ids(input)) continue;
    const Copy* copy = &copies_[first->second];
    for_each_array(table.vocabulary, [&]<class T>(std::span<T>& array) {
      array = {reinterpret_cast<T*>(device + copy++->offset), array.size()};
    });
  }
  return tables;
}

}  // namespace stoker
