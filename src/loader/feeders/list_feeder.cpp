#include "loader/feeders/list_feeder.h"

namespace stoker {
namespace {

/// The entries that begin rows, as a `ListSlice` has them.
struct Starts {
  explicit Starts(const LevelsAndValues& data) {
    const uint32_t size = data.slice.rows;
    RowStarts own;
    if (data.row_starts == nullptr) own.append(data.repetitions, size);
    const RowStarts& starts = data.row_starts != nullptr ? *data.row_starts : own;
    std::memcpy(bits.data(), starts.data(), sizeof bits);
    bits[size / 32] |= 1U << size % 32;
    count = starts.count_before(size);
    first = count > 0 ? starts.find(0) : size;
    last = count > 0 ? starts.last_before(size) : 0;
  }

  std::array<uint32_t, ListSlice::kMostWords> bits;
  uint32_t count;
  uint32_t first;
  uint32_t last;
};

}  // namespace

void ListFeeder::add_rows(const LevelsAndValues& data) {
  PageSlice slice = mapper_.map(data);
  if (data.repetitions == nullptr && data.row_starts == nullptr) {  // The file lacks the column.
    slice.format = OffsetLength::kFormat;
    return worker_.add_rows(slice);
  }
  const Starts starts(data);
  if (starts.first == 0) close_row();
  ListSlice lists{starts.bits.data(), make_room(slice.rows, !data.ends_row && starts.count <= 1),
                  starts.count, data.stored->item_levels.front()};
  if (starts.first > 0) extend_row(starts.first);
  if (starts.count > 0 || data.ends_row) close_row();
  if (starts.count > 0 && !data.ends_row) {
    const uint32_t level = level_at(slice, starts.last);
    open_ = {lists.offset_length_at(starts.last, level, size_), lists.is_null_list(level)};
    --lists.whole_rows;
  }
  worker_.add_lists(slice, lists);
}

uint64_t ListFeeder::make_room(uint32_t entries, bool is_long) {
  const uint64_t bytes = uint64_t{entries} * size_;
  if (bytes > unused_.size()) {
    // A row that goes on takes its beginning along, so its block doubles to keep that rare.
    const uint64_t kept = open_ ? uint64_t{open_->list.length} * size_ : 0;
    // The end of a page can cut a short row too, which must not leave a large block unused.
    const uint64_t share = kept + bytes >= kSliceRows ? taken_ / 8 : 0;
    const uint64_t block =
        round_up(is_long ? std::max({2 * (kept + bytes), usual_block_, share}) : kept + bytes,
                 ChildBuffer::kAlignment);
    const uint64_t begin = child_buffer_.allocate(block);
    taken_ += block;
    if (open_) {
      if (kept > 0) worker_.move_list({open_->list, begin, size_});
      open_->list.offset = begin;
    }
    unused_ = {begin + kept, begin + block};
  }
  return std::exchange(unused_.begin, unused_.begin + bytes);
}

void ListFeeder::extend_row(uint32_t entries) {
  if (!open_ || open_->list.length == 0) throw Malformed(explain(FaultKind::kStrayEntry, {}));
  open_->list.length += entries;
  // Small items count as 4 bytes, as most writers store them.
  check_row_size(uint64_t{open_->list.length} * std::max(size_, 4U) + 1);
  child_buffer_.check_length(open_->list.length);
}

void ListFeeder::close_row() {
  if (!open_) return;
  static constexpr PackedRun kUndefined{};
  const std::array<uint64_t, 5> padded{open_->list.pack()};
  PageSlice slice{.format = OffsetLength::kFormat, .rows = 1, .defined_level = 1};
  if (open_->is_null) {
    slice.levels = {nullptr, &kUndefined, 0, 1};
  } else {
    slice.values = {reinterpret_cast<const uint8_t*>(padded.data()), nullptr, sizeof padded[0]};
    slice.count = 1;
  }
  open_.reset();
  worker_.add_rows(slice);
}

}  // namespace stoker
