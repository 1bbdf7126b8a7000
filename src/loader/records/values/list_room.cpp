#include "loader/records/values/list_room.h"

#include <algorithm>

namespace stoker {
namespace {

/// Beyond so many items, room for rows above the mean is added only when they turn up.
constexpr double kLongList = 1 << 22;

/// `in_batch(mean, most)` gives a batch's items from those of a row.
template <class InBatch>
uint64_t room_for(const RecordProgram& program, const std::vector<ColumnExtent>& extents,
                  InBatch in_batch) {
  const auto rows = static_cast<double>(program.scalars.batch_rows);
  double room = 0;
  for (const RaggedPlan& plan : program.ragged) {
    double leaves = 0;
    double lists = 0;
    for (const ListSource& source : plan.sources) {
      const ColumnExtent& extent = extents[source.slot];
      const auto count = [&](double Extent::* items) {
        return in_batch(extent.mean.*items,
                        extent.most ? std::optional((*extent.most).*items) : std::nullopt);
      };
      const bool has_bytes = program.slots[source.slot].type.is_string && !source.values.ids;
      leaves +=
          source.is_promoted ? rows : count(has_bytes ? &Extent::string_bytes : &Extent::values);
      lists += rows;
      if (source.depth > 1)
        lists += count(&Extent::inner_lists) + (has_bytes ? count(&Extent::values) : 0);
    }
    const uint64_t capacity = plan.capacity.value_or(0);
    room += (plan.capacity ? static_cast<double>(capacity) : leaves) * size_of(plan.dtype) +
            lists * sizeof(int64_t) + 512 * (plan.depth() + 1);
  }
  constexpr double kBeyondAnyBudget = 0x1p56;
  return round_up(static_cast<uint64_t>(std::min(room, kBeyondAnyBudget)), 256);
}

}  // namespace

uint64_t stash_room(const RecordProgram& program, uint64_t room) {
  for (const RaggedPlan& plan : program.ragged) {
    for (const ListSource& source : plan.sources) {
      if (source.depth > 1 || stashed_size(source) == size_of(plan.dtype)) return room;
    }
  }
  return round_up(room / 2, 256);
}

uint64_t likely_list_room(const RecordProgram& program, const std::vector<ColumnExtent>& extents) {
  const auto rows = static_cast<double>(program.scalars.batch_rows);
  return room_for(program, extents, [&](double mean, std::optional<double> most) {
    const double usual = rows * mean * 9 / 8;
    return most ? std::min(rows * *most, usual + 2 * *most)
                : usual + std::min(16 * mean, kLongList) + 256;
  });
}

uint64_t ample_list_room(const RecordProgram& program, const std::vector<ColumnExtent>& extents) {
  const auto rows = static_cast<double>(program.scalars.batch_rows);
  return room_for(program, extents, [&](double mean, std::optional<double> most) {
    return most ? rows * *most : 2 * rows * mean + std::min(64 * mean, kLongList) + 4096;
  });
}

}  // namespace stoker
