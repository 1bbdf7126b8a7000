#include "loader/feeders/list_feeder.h"

namespace stoker {
namespace {

/// The entries that begin rows, as a `ListPiece` has them.
struct Starts {
  explicit Starts(const Entries& entries) {
    const uint32_t size = entries.piece.rows;
    RowStarts own;
    if (entries.row_starts == nullptr) own.append(entries.repetitions, size);
    const RowStarts& starts = entries.row_starts != nullptr ? *entries.row_starts : own;
    std::memcpy(bits.data(), starts.data(), sizeof bits);
    bits[size / 32] |= 1U << size % 32;
    count = starts.count_before(size);
    first = count > 0 ? starts.find(0) : size;
    last = count > 0 ? starts.last_before(size) : 0;
  }

  std::array<uint32_t, ListPiece::kMostWords> bits;
  uint32_t count;
  uint32_t first;
  uint32_t last;
};

}  // namespace

void ListFeeder::add_rows(const Entries& entries) {
  Piece piece = mapper_.map(entries);
  if (entries.repetitions == nullptr &&
      entries.row_starts == nullptr) {  // The file lacks the column.
    piece.format = ListSpan::kFormat;
    return worker_.add_rows(piece);
  }
  const Starts starts(entries);
  if (starts.first == 0) close_row();
  ListPiece lists{starts.bits.data(), make_room(piece.rows, !entries.ends_row && starts.count <= 1),
                  starts.count, entries.stored->item_levels.front()};
  if (starts.first > 0) extend_row(starts.first);
  if (starts.count > 0 || entries.ends_row) close_row();
  if (starts.count > 0 && !entries.ends_row) {
    const uint32_t level = level_at(piece, starts.last);
    open_ = {lists.span_at(starts.last, level, size_), lists.is_null_list(level)};
    --lists.whole_rows;
  }
  worker_.add_lists(piece, lists);
}

uint64_t ListFeeder::make_room(uint32_t entries, bool is_long) {
  const uint64_t bytes = uint64_t{entries} * size_;
  if (bytes > room_.size()) {
    // A row that goes on takes its beginning along, so its room doubles to keep that rare.
    const uint64_t kept = open_ ? uint64_t{open_->span.length} * size_ : 0;
    const uint64_t block =
        round_up(is_long ? std::max({2 * (kept + bytes), usual_block_, taken_ / 8}) : kept + bytes,
                 ChildBuffer::kAlignment);
    const uint64_t begin = heap_.allocate(block);
    taken_ += block;
    if (open_) {
      if (kept > 0) worker_.move_list({open_->span, begin, size_});
      open_->span.start = begin;
    }
    room_ = {begin + kept, begin + block};
  }
  return std::exchange(room_.begin, room_.begin + bytes);
}

void ListFeeder::extend_row(uint32_t entries) {
  if (!open_ || open_->span.length == 0) throw Malformed(explain(FaultKind::kStrayEntry, {}));
  open_->span.length += entries;
  // Small items count as 4 bytes, as most writers store them.
  check_row_size(uint64_t{open_->span.length} * std::max(size_, 4U) + 1);
  heap_.check_length(open_->span.length);
}

void ListFeeder::close_row() {
  if (!open_) return;
  static constexpr PackedRun kUndefined{};
  const std::array<uint64_t, 5> padded{open_->span.pack()};
  Piece piece{.format = ListSpan::kFormat, .rows = 1, .defined_level = 1};
  if (open_->is_null) {
    piece.levels = {nullptr, &kUndefined, 0, 1};
  } else {
    piece.values = {reinterpret_cast<const uint8_t*>(padded.data()), nullptr, sizeof padded[0]};
    piece.count = 1;
  }
  open_.reset();
  worker_.add_rows(piece);
}

}  // namespace stoker
