#include "dataset/selections/row_set.h"

#include <roaring/roaring.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/archive.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/threads.h"

// Later releases of CRoaring have renamed the iterator's functions, and earlier ones are common.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace stoker {
namespace {

/// The 64 bits of `mask` from `bit` on.
uint64_t word_at(std::span<const uint64_t> mask, uint64_t bit) {
  const uint64_t low = mask[bit / 64] >> bit % 64;
  if (bit % 64 == 0 || bit / 64 + 1 == mask.size()) return low;
  return low | mask[bit / 64 + 1] << (64 - bit % 64);
}

}  // namespace

struct RowSet::Bitmap {
  using Owned = std::unique_ptr<roaring_bitmap_t, decltype(&roaring_bitmap_free)>;

  explicit Bitmap(std::span<const uint32_t> values)
      : bits(roaring_bitmap_of_ptr(values.size(), values.data()), roaring_bitmap_free),
        size(values.size()),
        hash(
            hash_bytes({reinterpret_cast<const uint8_t*>(values.data()), values.size_bytes()}, 0)) {
    if (!bits) throw std::bad_alloc();
    roaring_bitmap_run_optimize(bits.get());
    roaring_bitmap_shrink_to_fit(bits.get());
  }

  uint32_t at(uint64_t rank) const {
    uint32_t value = 0;
    roaring_bitmap_select(bits.get(), static_cast<uint32_t>(rank), &value);
    return value;
  }

  Owned bits;
  uint64_t size;
  uint64_t hash;
};

uint64_t RowSet::Piece::size() const { return bitmap ? bitmap->size : rows.size(); }

void RowSet::Piece::copy(Range ranks, uint64_t* out) const {
  if (!bitmap) return std::iota(out, out + ranks.size(), rows.begin + ranks.begin);
  roaring_uint32_iterator_t iterator;
  roaring_init_iterator(bitmap->bits.get(), &iterator);
  roaring_move_uint32_iterator_equalorlarger(&iterator, bitmap->at(ranks.begin));
  std::array<uint32_t, 1024> values;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (uint64_t left = ranks.size(); left > 0;) {
    const auto count = static_cast<uint32_t>(std::min<uint64_t>(left, values.size()));
    roaring_read_uint32_iterator(&iterator, values.data(), count);
    for (uint32_t i = 0; i < count; ++i) *out++ = rows.begin + values[i];
    left -= count;
  }
}

RowSet::RowSet(const std::vector<Range>& ranges) {
  for (const Range& rows : ranges) add({rows, nullptr});
}

RowSet RowSet::of(std::span<const uint64_t> rows) {
  RowSet set;
  std::vector<uint64_t> block;
  while (!rows.empty()) {
    const auto end = std::ranges::lower_bound(rows, rows.front() + kBlockRows);
    block.clear();
    std::unique_copy(rows.begin(), end, std::back_inserter(block));
    set.add(block);
    rows = {end, rows.end()};
  }
  return set;
}

void RowSet::add(Piece piece) {
  if (piece.rows.size() == 0) return;
  is_ranges_ &= !piece.bitmap;
  piece.rank = std::exchange(size_, size_ + piece.size());
  if (!piece.bitmap && !pieces_.empty() && !pieces_.back().bitmap &&
      pieces_.back().rows.end == piece.rows.begin) {
    pieces_.back().rows.end = piece.rows.end;
  } else {
    pieces_.push_back(std::move(piece));
  }
}

// The rows lie within one block's length.
void RowSet::add(std::span<const uint64_t> rows) {
  if (rows.empty()) return;
  const Range span{rows.front(), rows.back() + 1};
  if (span.size() == rows.size()) return add({span, nullptr});
  std::vector<uint32_t> values(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) values[i] = static_cast<uint32_t>(rows[i] - span.begin);
  add({span, std::make_shared<const Bitmap>(values)});
}

void RowSet::add_part(const Piece& piece, Range ranks) {
  if (ranks.size() == piece.size()) return add(piece);
  if (!piece.bitmap)
    return add({{piece.rows.begin + ranks.begin, piece.rows.begin + ranks.end}, nullptr});
  std::vector<uint64_t> rows(ranks.size());
  piece.copy(ranks, rows.data());
  add(rows);
}

void RowSet::append(const RowSet& other) {
  for (const Piece& piece : other.pieces_) add(piece);
}

std::vector<RowSet::Piece>::const_iterator RowSet::piece_at(uint64_t rank) const {
  return std::ranges::upper_bound(pieces_, rank, {}, &Piece::rank) - 1;
}

uint64_t RowSet::rank(uint64_t row) const {
  const auto piece = std::ranges::partition_point(
      pieces_, [row](const Piece& each) { return each.rows.end <= row; });
  if (piece == pieces_.end()) return size_;
  if (row <= piece->rows.begin) return piece->rank;
  const uint64_t offset = row - piece->rows.begin;
  if (!piece->bitmap) return piece->rank + offset;
  return piece->rank +
         roaring_bitmap_rank(piece->bitmap->bits.get(), static_cast<uint32_t>(offset - 1));
}

uint64_t RowSet::at(uint64_t rank) const {
  const Piece& piece = *piece_at(rank);
  rank -= piece.rank;
  return piece.rows.begin + (piece.bitmap ? piece.bitmap->at(rank) : rank);
}

Range RowSet::range_from(uint64_t rank) const {
  const Piece& piece = *piece_at(rank);
  const uint64_t row = at(rank);
  return {row, piece.bitmap ? row + 1 : piece.rows.end};
}

void RowSet::copy(Range ranks, uint64_t* out) const {
  while (ranks.size() > 0) {
    const Piece& piece = *piece_at(ranks.begin);
    const uint64_t end = std::min(ranks.end, piece.rank + piece.size());
    piece.copy({ranks.begin - piece.rank, end - piece.rank}, out);
    out += end - std::exchange(ranks.begin, end);
  }
}

void RowSet::find(std::span<uint64_t> ranks) const {
  // Finding one row of a bitmap takes about as long as listing so many.
  constexpr uint64_t kRowsWorthASearch = 256;
  std::vector<uint64_t> listed;
  for (size_t first = 0, end = 0; first < ranks.size(); first = end) {
    const Piece& piece = *piece_at(ranks[first]);
    const uint64_t limit = piece.rank + piece.size();
    for (end = first + 1; end < ranks.size() && ranks[end] >= ranks[end - 1] && ranks[end] < limit;)
      ++end;
    const std::span part = ranks.subspan(first, end - first);
    const Range wanted{part.front() - piece.rank, part.back() + 1 - piece.rank};
    if (!piece.bitmap) {
      for (uint64_t& rank : part) rank += piece.rows.begin - piece.rank;
    } else if (part.size() * kRowsWorthASearch < wanted.size()) {
      for (uint64_t& rank : part) rank = piece.rows.begin + piece.bitmap->at(rank - piece.rank);
    } else {
      listed.resize(wanted.size());
      piece.copy(wanted, listed.data());
      for (uint64_t& rank : part) rank = listed[rank - piece.rank - wanted.begin];
    }
  }
}

std::vector<Range> RowSet::spans() const {
  std::vector<Range> spans;
  const bool joins = !is_ranges();
  for (const Piece& piece : pieces_) {
    if (joins && !spans.empty() && piece.rows.begin - spans.back().end < kBlockRows) {
      spans.back().end = piece.rows.end;
    } else {
      spans.push_back(piece.rows);
    }
  }
  return spans;
}

std::vector<Range> RowSet::segments(const std::function<uint64_t(uint64_t)>& end_of) const {
  std::vector<Range> segments;
  for (const Range& span : spans()) {
    for (uint64_t first = rank(span.begin), last = rank(span.end); first < last;) {
      const uint64_t begin = at(first);
      first = std::min(last, rank(end_of(begin)));
      segments.push_back({begin, at(first - 1) + 1});
    }
  }
  return segments;
}

RowSet RowSet::at(const std::vector<Range>& ranks) const {
  RowSet set;
  for (Range left : ranks) {
    while (left.size() > 0) {
      const Piece& piece = *piece_at(left.begin);
      const uint64_t end = std::min(left.end, piece.rank + piece.size());
      set.add_part(piece, {std::exchange(left.begin, end) - piece.rank, end - piece.rank});
    }
  }
  return set;
}

RowSet RowSet::within(const std::vector<Range>& ranges) const {
  std::vector<Range> ranks;
  for (const Range& rows : ranges) {
    if (ranks.empty() || ranks.back().end != rank(rows.begin)) ranks.push_back({rank(rows.begin)});
    ranks.back().end = rank(rows.end);
  }
  return at(ranks);
}

RowSet RowSet::where(std::span<const uint64_t> mask) const {
  std::vector<Range> blocks;
  for (uint64_t first = 0; first < size_; first = blocks.back().end)
    blocks.push_back({first, rank(at(first) + kBlockRows)});
  std::vector<RowSet> parts(blocks.size());
  parallel_for(blocks.size(), WaitScope::poll, [&](size_t i, const CancelFlag& /*cancelled*/) {
    const Range ranks = blocks[i];
    std::vector<uint64_t> rows;
    size_t count = 0;
    for (uint64_t first = 0; first < ranks.size(); first += 64) {
      uint64_t bits = word_at(mask, ranks.begin + first);
      if (ranks.size() - first < 64) bits &= (1ULL << (ranks.size() - first)) - 1;
      if (bits != 0 && rows.empty()) {
        rows.resize(ranks.size());
        copy(ranks, rows.data());
      }
      for (; bits != 0; bits &= bits - 1) rows[count++] = rows[first + std::countr_zero(bits)];
    }
    parts[i].add(std::span(rows).first(count));
  });
  RowSet set;
  for (const RowSet& part : parts) set.append(part);
  return set;
}

std::vector<uint64_t> RowSet::mask_of(const RowSet& other) const {
  std::vector<uint64_t> mask(divide_up(size_, 64));
  std::vector<uint64_t> own;
  std::vector<uint64_t> others;
  for (uint64_t first = 0; first < size_; first += own.size()) {
    own.resize(rank(at(first) + kBlockRows) - first);
    copy({first, first + own.size()}, own.data());
    const Range ranks{other.rank(own.front()), other.rank(own.back() + 1)};
    others.resize(ranks.size());
    other.copy(ranks, others.data());
    size_t i = 0;
    for (const uint64_t row : others) {
      while (own[i] < row) ++i;
      if (own[i] == row) set_bit(mask, first + i);
    }
  }
  return mask;
}

RowSet RowSet::moved(uint64_t from, uint64_t to) const {
  RowSet set = *this;
  for (Piece& piece : set.pieces_)
    piece.rows = {piece.rows.begin - from + to, piece.rows.end - from + to};
  return set;
}

uint64_t RowSet::hash(uint64_t seed) const {
  for (const Piece& piece : pieces_) {
    seed = random_at(random_at(seed, piece.rows.begin), piece.rows.end);
    if (piece.bitmap) seed = random_at(seed, piece.bitmap->hash);
  }
  return seed;
}

// A bitmap is stored in Roaring's portable format.
void RowSet::transfer(Archive& archive) {
  uint64_t count = pieces_.size();
  archive(count);
  for (uint64_t i = 0; i < count; ++i) {
    Piece piece = archive.is_reading() ? Piece{} : pieces_[i];
    std::string stored;
    if (piece.bitmap) {
      stored.resize(roaring_bitmap_portable_size_in_bytes(piece.bitmap->bits.get()));
      roaring_bitmap_portable_serialize(piece.bitmap->bits.get(), stored.data());
    }
    archive(piece.rows.begin, piece.rows.end, stored);
    if (!archive.is_reading()) continue;
    if (piece.rows.end <= piece.rows.begin ||
        (!pieces_.empty() && piece.rows.begin < pieces_.back().rows.end))
      throw Malformed("its rows are out of order");
    if (!stored.empty()) {
      const Bitmap::Owned bits(
          roaring_bitmap_portable_deserialize_safe(stored.data(), stored.size()),
          roaring_bitmap_free);
      std::vector<uint32_t> values;
      const auto keep = [](uint32_t value, void* list) {
        static_cast<std::vector<uint32_t>*>(list)->push_back(value);
        return value < kBlockRows;
      };
      if (!bits || !roaring_iterate(bits.get(), keep, &values) || values.empty() ||
          values.front() != 0 || values.back() + 1 != piece.rows.size() ||
          std::ranges::adjacent_find(values, std::greater_equal{}) != values.end())
        throw Malformed("a bitmap of its rows is damaged");
      piece.bitmap = std::make_shared<const Bitmap>(values);
    }
    add(std::move(piece));
  }
}

}  // namespace stoker
