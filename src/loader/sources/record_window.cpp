#include "loader/sources/record_window.h"

#include <numeric>

namespace stoker {
namespace {

/// Copies records whose handles point into a cursor. Threads contend for the window's memory, so it
/// is taken for all at once.
void move_in(std::span<RecordHandle> handles, HostWindow& window) {
  uint64_t bytes = 0;
  for (const RecordHandle& handle : handles) bytes += handle.size;
  if (bytes == 0) return;
  uint8_t* out = window.data + window.child_buffer.allocate(bytes, 1);
  for (auto handle = handles.begin(); handle != handles.end();) {
    const uint8_t* const first = handle->data;
    uint64_t size = 0;
    for (; handle != handles.end() && handle->data == first + size; size += handle++->size)
      handle->data = out + size;
    out = std::copy_n(first, size, out);
  }
}

void fill_stretch(const Stretch& stretch, uint32_t number, RecordCursor& cursor,
                  HostWindow& window) {
  std::array<uint32_t, 512> sizes;
  // What is left of the run starts with `run_row`, whose size is at `size`.
  RecordRun run;
  uint64_t run_row = 0;
  const uint32_t* size = nullptr;
  RecordHandle* handle = window.table<RecordHandle>() + stretch.offset;
  RecordHandle* unmoved = handle;
  stretch.picks.for_each([&](uint64_t row) {
    if (row < run_row + run.count) {
      for (; run_row < row; ++run_row, --run.count, ++size) {
        run.data += *size;
        run.offset += *size;
      }
      *handle++ = {run.data, run.offset, *size, number};
      return;
    }
    move_in({unmoved, handle}, window);
    const auto bytes = static_cast<uint32_t>(cursor.seek(row));
    uint8_t* const data = window.data + window.child_buffer.allocate(bytes, 1);
    *handle++ = {data, cursor.read(data).place.offset, bytes, number};
    unmoved = handle;
    run_row = row + 1;
    size = sizes.data();
    run = cursor.read_on(
        {sizes.data(), std::min<uint64_t>(sizes.size(), stretch.picks.rows.end - run_row)});
  });
  move_in({unmoved, handle}, window);
}

/// As `index_at`, but in passes whose steps neither wait for each other nor branch.
template <size_t Size>
void find_indices(const WindowPlan& plan, uint32_t first, std::span<uint32_t, Size> indices,
                  uint32_t count) {
  if (!plan.indices.empty()) {
    std::copy_n(&plan.indices[first], count, indices.begin());
    return;
  }
  std::iota(indices.begin(), indices.begin() + count, first);
  const Permutation permutation = plan.permutation;
  if (permutation.is_identity()) return;
  std::array<uint32_t, Size> outside;
  std::iota(outside.begin(), outside.begin() + count, 0);
  while (count > 0) {
    for (uint32_t i = 0, before = std::exchange(count, 0); i < before; ++i) {
      uint32_t& index = indices[outside[i]];
      index = permutation.forward(index);
      outside[count] = outside[i];
      count += index >= plan.positions.size() ? 1 : 0;
    }
  }
}

}  // namespace

void fill_window(const WindowPlan& plan, uint32_t read_stream, RecordCursor& cursor,
                 HostWindow& window) {
  for (const Stretch& stretch : plan.read_stream(read_stream))
    fill_stretch(stretch, static_cast<uint32_t>(&stretch - plan.stretches.data()), cursor, window);
  cursor.settle();
}

Record WindowRecords::next() {
  constexpr uint32_t kLead = 4;
  // The processor sees for itself that a longer record is read in sequence.
  constexpr uint32_t kMostFetched = 2048;
  constexpr uint32_t kLine = 64;
  if (next_ == count_) find_block();
  for (; fetched_ < std::min(next_ + kLead, count_); ++fetched_) {
    const RecordHandle& handle = found_[fetched_];
    const uint32_t size = std::min(handle.size, kMostFetched);
    for (uint32_t at = 0; at < size; at += kLine) __builtin_prefetch(handle.data + at);
    __builtin_prefetch(handle.data + size - 1);
  }
  const RecordHandle& handle = found_[next_];
  const Stretch& stretch = plan_.stretches[handle.stretch];
  return {{stretch.picks[indices_[next_++] - stretch.offset], handle.offset},
          {handle.data, handle.size}};
}

void WindowRecords::find_block() {
  const auto first = static_cast<uint32_t>(entries_.begin);
  count_ = static_cast<uint32_t>(std::min<uint64_t>(entries_.size(), kBlock));
  entries_.begin += count_;
  next_ = fetched_ = 0;
  find_indices(plan_, first, std::span(indices_), count_);
  for (uint32_t i = 0; i < count_; ++i) found_[i] = handles_[indices_[i]];
}

}  // namespace stoker
