#include "dataset/tables/absent_field.h"

#include "formats/packed.h"

namespace stoker {

AbsentField::AbsentField(const ColumnType& absent, const StoredColumn& sibling, size_t shared_lists,
                         LevelsSink& sink)
    : shared_lists_(shared_lists), sink_(sink) {
  stored_.type.lists = absent.lists;
  std::vector<uint8_t>& levels = stored_.item_levels = sibling.item_levels;
  levels.resize(shared_lists);
  while (levels.size() < absent.lists.size()) levels.push_back(levels.back() + 2);
  stored_.defined_level = levels.back() + 1;
}

void AbsentField::add_rows(const LevelsAndValues& data) {
  data.pass_over_strings();
  const PageSlice& sibling = data.slice;
  const uint64_t item_level = stored_.item_levels[shared_lists_ - 1];
  uint32_t count = 0;
  for (uint32_t i = 0; i < sibling.rows; ++i) {
    if (data.repetitions[i] > shared_lists_) continue;
    const uint64_t level = sibling.count < sibling.rows ? unpack_at(sibling.levels, i) : item_level;
    levels_[count] = static_cast<uint8_t>(std::min(level, item_level));
    repetitions_[count++] = data.repetitions[i];
  }
  if (count == 0) return;
  static constexpr PackedRun kBytes{0, 0, 0, 8};
  const PageSlice slice{.levels = {levels_.data(), &kBytes, count, 1},
                        .format = {.file_size = 4, .size = 4},
                        .first_row = sibling.first_row,
                        .picks = sibling.picks,
                        .rows = count,
                        .defined_level = stored_.defined_level};
  sink_.add_rows({slice, &stored_, repetitions_.data(), data.ends_row});
}

void AbsentField::add_dictionary(const LevelsAndValues& data, uint32_t /*first_entry*/) {
  data.pass_over_strings();
}

}  // namespace stoker
