#include "loader/records/values/lists.h"

#include <algorithm>
#include <numeric>

#include "device/cpu/copy_lists.h"
#include "device/cpu/portable_isa.h"
#include "loader/records/values/list_room.h"

namespace stoker {
namespace {

uint64_t count_sources(const RecordProgram& program) {
  uint64_t count = 0;
  for (const RaggedPlan& plan : program.ragged) count += plan.sources.size();
  return count;
}

uint64_t padded_bytes(const Tensor& tensor) {
  return round_up(std::max<uint64_t>(tensor.elements(), 1) * size_of(tensor.dtype), 256);
}

uint64_t total_of(const uint32_t* counts, uint64_t rows) {
  return std::accumulate(counts, counts + rows, uint64_t{0});
}

}  // namespace

uint64_t RaggedBuilder::footprint(const RecordProgram& program, uint64_t room) {
  const uint64_t row_bytes =
      count_sources(program) * (sizeof(uint8_t*) + sizeof(uint32_t)) + sizeof(uint32_t);
  return round_up(stash_room(program, room) + program.scalars.batch_rows * row_bytes, 256);
}

RaggedBuilder::RaggedBuilder(const RecordProgram& program, uint64_t room, uint8_t* memory)
    : program_(program), room_(room), stash_(Room::kLists, {memory, stash_room(program, room)}) {
  const uint64_t rows = program.scalars.batch_rows;
  auto* starts = reinterpret_cast<const uint8_t**>(memory + stash_.size());
  auto* counts = reinterpret_cast<uint32_t*>(starts + count_sources(program) * rows);
  columns_.reserve(count_sources(program));
  for (const RaggedPlan& plan : program.ragged) {
    for (const ListSource& source : plan.sources) {
      columns_.push_back(
          {&source, std::exchange(counts, counts + rows), std::exchange(starts, starts + rows)});
    }
    features_.push_back(std::span(columns_).last(plan.sources.size()));
  }
  run_rows_ = counts;
}

void RaggedBuilder::begin(uint32_t rows) {
  rows_ = rows;
  is_split_ = false;
  stash_.clear();
}

void RaggedBuilder::add_rows(uint32_t index, const RowTile& tile, ValueWriter& writer) {
  run_rows_[index] = tile.rows;
  for (const Stashed& column : columns_) {
    const ListSource& source = *column.source;
    writer.begin(source.slot, source.values.ids, source.values.element, nullptr);
    if (source.depth == 1) stash_flat(column, index, tile, writer);
    for (uint32_t i = 0; i < tile.rows && source.depth > 1; ++i) {
      stash_nested(column, index + i, tile.at(source.slot, i), writer);
    }
    writer.flush();
  }
}

void RaggedBuilder::add_empty_rows(uint32_t index, uint32_t count) {
  run_rows_[index] = count;
  for (const Stashed& column : columns_) {
    std::fill_n(column.counts + index, count, 0);
    std::fill_n(column.starts + index, count, nullptr);
  }
}

uint64_t RaggedBuilder::items_in(uint32_t index) const {
  uint64_t items = 0;
  for (const Stashed& column : columns_) {
    CellLevel leaves = column.row(index);
    leaves.descend(column.source->depth - 1);
    items += leaves.count;
  }
  return items;
}

void RaggedBuilder::stash_flat(const Stashed& column, uint32_t index, const RowTile& tile,
                               ValueWriter& writer) {
  const ListSource& source = *column.source;
  const Cell* const cells = tile.cells + source.slot * tile.stride;
  const uint32_t* const picks = tile.picks;
  const uint32_t rows = tile.rows;
  const uint64_t size = stashed_size(source);
  uint32_t* const counts = column.counts + index;
  const auto allocate = [&] {
    const uint64_t bytes = total_of(counts, rows) * size;
    uint8_t* const out = stash_.allocate(bytes);
    column.starts[index] = out;
    return std::span(out, bytes);
  };

  // Numbers that stay as they are need no more than copying.
  if (writer.only_copies() && !source.is_promoted && !program_.slots[source.slot].type.is_string) {
    static constexpr std::array<uint8_t, cpu::kListOverread> kNothing{};
    std::array<const uint8_t*, RowTile::kMostRows> lists;
    bool has_null_items = false;
    for (uint32_t i = 0; i < rows; ++i) {
      const Cell cell = cells[picks[i]];
      lists[i] = cell.data != nullptr ? cell.data : kNothing.data();
      counts[i] = cell.count;
      has_null_items |= cell.has_null_items;
    }
    if (!has_null_items)
      return cpu::ScatteredLists{lists.data(), counts, rows, size}.concatenate(allocate());
  }
  for (uint32_t i = 0; i < rows; ++i) counts[i] = writer.leaves_of(cells[picks[i]], source).count;
  writer.aim(allocate().data());
  for (uint32_t i = 0; i < rows; ++i)
    writer.add(writer.leaves_of(cells[picks[i]], source), 0, counts[i]);
}

void RaggedBuilder::stash_nested(const Stashed& column, uint32_t index, const Cell& cell,
                                 ValueWriter& writer) {
  column.counts[index] = cell.count;
  column.starts[index] = nullptr;
  if (cell.count == 0) return;
  const Leaves leaves = writer.leaves_of(cell, *column.source);
  const uint64_t lengths = (leaves.lengths != nullptr ? leaves.lengths : leaves.data) - cell.data;
  uint8_t* const data = stash_.allocate(lengths + leaves.count * stashed_size(*column.source));
  column.starts[index] = data;
  writer.aim(std::copy_n(cell.data, lengths, data));
  writer.add(leaves, 0, leaves.count);
}

void RaggedBuilder::split_runs() {
  for (const Stashed& column : columns_) {
    if (column.source->depth > 1) continue;
    for (uint32_t first = 0; first < rows_; first += run_rows_[first]) {
      for (uint32_t row = first + 1; row < first + run_rows_[first]; ++row) {
        column.starts[row] =
            column.starts[row - 1] + column.counts[row - 1] * stashed_size(*column.source);
      }
    }
  }
  std::fill_n(run_rows_, rows_, 1);
}

void RaggedBuilder::copy_row(uint32_t to, uint32_t from) {
  if (!std::exchange(is_split_, true)) split_runs();
  for (const Stashed& column : columns_) {
    column.counts[to] = column.counts[from];
    column.starts[to] = column.starts[from];
  }
}

std::vector<uint64_t> RaggedBuilder::sum(const RaggedPlan& plan,
                                         std::span<const Stashed> columns) const {
  const uint64_t limit = plan.most_items();
  std::vector<uint64_t> totals(plan.depth());
  for (const Stashed& column : columns) {
    if (const uint64_t total = totals[0] + total_of(column.counts, rows_);
        totals.size() == 1 && total <= limit) {
      totals[0] = total;
      continue;
    }
    for (uint32_t row = 0; row < rows_; ++row) {
      totals[0] += column.counts[row];
      CellLevel level(totals.size() > 1 ? column.row(row) : CellLevel(Cell{}));
      for (size_t depth = 1; depth < totals.size(); ++depth) {
        level.descend();
        totals[depth] += level.count;
      }
      if (std::ranges::max(totals) <= limit) continue;
      throw OverCapacity(column.source->slot, explain_capacity(limit), row);
    }
  }
  return totals;
}

std::vector<Tensor> RaggedBuilder::describe(const RaggedPlan& plan,
                                            const std::vector<uint64_t>& totals) const {
  const auto vector_of = [](DType dtype, uint64_t length) {
    return Tensor{nullptr, dtype, 1, {static_cast<int64_t>(length), 1, 1, 1}};
  };
  std::vector tensors{vector_of(plan.dtype, plan.capacity.value_or(totals.back()))};
  for (uint32_t level = plan.depth(); level-- > 0;) {
    const uint64_t lists = level == 0 ? plan.sources.size() * rows_ : totals[level - 1];
    tensors.push_back(vector_of(plan.offsets_dtype, lists + 1));
  }
  return tensors;
}

uint64_t RaggedBuilder::measure() {
  tensors_.clear();
  uint64_t bytes = 0;
  for (size_t f = 0; f < features_.size(); ++f) {
    const RaggedPlan& plan = program_.ragged[f];
    for (const Tensor& tensor : tensors_.emplace_back(describe(plan, sum(plan, features_[f])))) {
      bytes += padded_bytes(tensor);
    }
  }
  if (bytes > room_) throw RoomShortfall(Room::kLists, bytes);
  return bytes;
}

void RaggedBuilder::write_offsets(std::span<const Stashed> columns, uint32_t level, DType dtype,
                                  uint8_t* out) const {
  cpu::with_size(size_of(dtype), [&]<class T>(T offset) {
    auto* next = reinterpret_cast<T*>(out);
    *next++ = offset = 0;
    for (const Stashed& column : columns) {
      if (level == 0) {
        for (const uint32_t count : std::span(column.counts, rows_)) *next++ = offset += count;
        continue;
      }
      for (uint32_t row = 0; row < rows_; ++row) {
        CellLevel lists = column.row(row);
        lists.descend(level - 1);
        for (uint64_t i = 0; i < lists.count; ++i) *next++ = offset += lists.length_of(i);
      }
    }
  });
}

void RaggedBuilder::write_values(std::span<const Stashed> columns, const Tensor& tensor,
                                 uint8_t* out) const {
  const uint64_t size = size_of(tensor.dtype);
  uint8_t* const end = out + tensor.elements() * size;
  for (const Stashed& column : columns) {
    const uint32_t depth = column.source->depth;
    for (uint32_t row = 0; row < rows_; row += depth == 1 ? run_rows_[row] : 1) {
      CellLevel leaves = column.row(row);
      leaves.descend(depth - 1);
      if (depth == 1) leaves.count = total_of(column.counts + row, run_rows_[row]);
      out = cpu::copy_items(leaves.data, leaves.count, stashed_size(*column.source), size, out);
    }
  }
  std::fill(out, end, 0);
}

std::vector<std::vector<Tensor>> RaggedBuilder::write(uint8_t* out, uint8_t* destination) const {
  std::vector<std::vector<Tensor>> features = tensors_;
  uint64_t at = 0;
  for (size_t f = 0; f < features.size(); ++f) {
    const uint32_t depth = program_.ragged[f].depth();
    for (uint32_t t = 0; t <= depth; ++t) {
      Tensor& tensor = features[f][t];
      t == 0 ? write_values(features_[f], tensor, out + at)
             : write_offsets(features_[f], depth - t, tensor.dtype, out + at);
      tensor.data = destination + at;
      at += padded_bytes(tensor);
    }
  }
  return features;
}

}  // namespace stoker
