#include "formats/parquet/runs.h"

#include <bit>

#include "formats/packed.h"

namespace stoker::parquet {
namespace {

/// Walks forward over the bytes of one page slice, keeping them all at hand.
class Skimmer {
 public:
  Skimmer(PageBytes& bytes, uint32_t bit_phase)
      : bytes_(bytes), data_(bytes.peek(0)), bit_(bit_phase) {}

  /// What `bit` counts from, until the next move.
  const uint8_t* data() const { return data_; }
  uint32_t bit() const { return static_cast<uint32_t>(bit_); }

  /// Moves over `bits`, and returns the address of the byte where they start.
  const uint8_t* advance(uint64_t bits) {
    const uint64_t first = bit_ / 8;
    bit_ += bits;
    if (bit_ > bits_at_hand_) {
      if (bit_ > uint64_t{kSliceBytes} * 8) {
        throw Malformed("the values are spread over too many bytes");
      }
      data_ = bytes_.peek(divide_up(bit_, 8));
      bits_at_hand_ = 8 * std::min<uint64_t>(bytes_.available(), kSliceBytes);
    }
    return data_ + first;
  }

  /// The bytes from here on that need no more reading, if this is at the start of one.
  Bytes at_hand() const {
    if (bit_ % 8 != 0 || bit_ >= bits_at_hand_) return {};
    return {data_ + bit_ / 8, (bits_at_hand_ - bit_) / 8};
  }

  uint64_t varint() {
    return read_varint([this] { return *advance(8); });
  }

  /// Consumes the whole bytes walked over. `bit_phase` gets the bits used of the next one.
  Encoded finish(std::span<const PackedRun> table, uint32_t run_count, uint32_t& bit_phase) {
    bytes_.skip(bit_ / 8);
    bit_phase = static_cast<uint32_t>(bit_ % 8);
    return {data_, table.data(), static_cast<uint32_t>(divide_up(bit_, 8)), run_count};
  }

 private:
  PageBytes& bytes_;
  const uint8_t* data_;
  uint64_t bit_;
  uint64_t bits_at_hand_ = 0;
};

/// Takes whole runs with headers of one or two bytes, of which levels have very many, and stops at
/// anything else.
template <class Add>
void take_short_runs(Skimmer& skimmer, uint32_t width, uint32_t count, uint32_t& taken, Add& add) {
  const Bytes bytes = skimmer.at_hand();
  const uint8_t* const data = skimmer.data();
  const uint32_t value_bytes = (width + 7) / 8;
  const uint64_t value_mask = (uint64_t{1} << 8 * value_bytes) - 1;
  const uint32_t first_bit = skimmer.bit();
  uint32_t first = taken;
  uint32_t at = 0;
  while (at + sizeof(uint64_t) <= bytes.size()) {
    uint32_t header = bytes[at];
    uint32_t begin = at + 1;
    if (header >= 128) header += (bytes[begin++] - 1U) << 7;
    const uint32_t size = header / 2;
    if (size == 0 || header >= 1 << 14) break;
    PackedRun run{0, first_bit + 8 * begin, static_cast<uint16_t>(first), 0};
    if (header % 2 == 1) {
      if (begin + size * width > bytes.size() || 8 * size > count - first) break;
      run.width = static_cast<uint8_t>(width);
      add(data, run, 8 * size);
      first += 8 * size;
      at = begin + size * width;
    } else {
      run.base = load<uint32_t>(&bytes[begin]) & value_mask;
      if (size > count - first || run.base >> width != 0) break;
      add(data, run, size);
      first += size;
      at = begin + value_bytes;
    }
  }
  skimmer.advance(8 * uint64_t{at});
  taken = first;
}

uint64_t sum_of(const Encoded& deltas, uint32_t count) {
  uint64_t sum = 0;
  for (uint32_t r = 0; r < deltas.run_count; ++r) {
    const PackedRun& run = deltas.runs[r];
    const uint32_t end = end_of_run(deltas, r, count);
    for (uint32_t i = run.first; i < end; ++i) sum += unpack(deltas.bytes, run, i);
  }
  return sum;
}

/// How many integers of two bits, as the levels of lists have, are `wanted`, which is not 0.
uint32_t count_pairs(const uint8_t* bytes, uint32_t bit_offset, uint32_t count, uint32_t wanted) {
  constexpr uint64_t kLowBits = 0x5555555555555555;
  constexpr uint32_t kAtOnce = 28;
  uint32_t found = 0;
  for (uint32_t i = 0; i < count; i += kAtOnce) {
    const uint64_t same = ~(read_bits(bytes, bit_offset + 2 * i, 2 * std::min(kAtOnce, count - i)) ^
                            wanted * kLowBits);
    found += static_cast<uint32_t>(std::popcount(same & same >> 1 & kLowBits));
  }
  return found;
}

}  // namespace

void HybridRuns::reset(uint32_t width) {
  if (width > 32) throw Malformed("packed values are wider than 32 bits");
  *this = {};
  width_ = width;
}

void HybridRuns::reset_to_bare_bits() {
  reset(1);
  packed_ = true;
  left_ = UINT64_MAX;
}

template <class Add>
Encoded HybridRuns::walk(PageBytes& bytes, uint32_t count, uint32_t width, Add add) {
  Skimmer skimmer(bytes, bit_phase_);
  for (uint32_t taken = 0; taken < count;) {
    if (left_ == 0) take_short_runs(skimmer, width, count, taken, add);
    if (taken == count) break;
    while (left_ == 0) {
      const uint64_t header = skimmer.varint();
      if (header > UINT32_MAX) throw Malformed("a run is impossibly long");
      packed_ = (header & 1) != 0;
      left_ = packed_ ? (header >> 1) * 8 : header >> 1;
      if (packed_) continue;
      const uint64_t bits = round_up(width, 8);
      repeated_ = load<uint32_t>(skimmer.advance(bits)) & ((uint64_t{1} << bits) - 1);
      if (repeated_ >> width != 0) throw Malformed("a repeated value is wider than its run's");
    }
    const auto length = static_cast<uint32_t>(std::min<uint64_t>(left_, count - taken));
    const uint32_t packed_width = packed_ ? width : 0;
    const uint32_t bit = skimmer.bit();
    skimmer.advance(uint64_t{length} * packed_width);
    add(skimmer.data(),
        {packed_ ? 0 : repeated_, bit, static_cast<uint16_t>(taken),
         static_cast<uint8_t>(packed_width)},
        length);
    left_ -= length;
    taken += length;
  }
  return skimmer.finish({}, 0, bit_phase_);
}

Encoded HybridRuns::take(PageBytes& bytes, uint32_t count, RunTable& table) {
  // Each run's header leads to the next, so a page that has left the cache would come back a line
  // at a time. The next page slice's bytes are asked for too.
  const uint8_t* const data = bytes.peek(0);
  const uint64_t likely = std::min(bytes.available(), uint64_t{count} * width_ / 4);
  for (uint64_t i = 0; i < likely; i += 64) __builtin_prefetch(data + i, 0, 2);
  PackedRun* next = table.data();
  Encoded runs = walk(bytes, count, width_,
                      [&](const uint8_t*, const PackedRun& run, uint32_t) { *next++ = run; });
  runs.runs = table.data();
  runs.run_count = static_cast<uint32_t>(next - table.data());
  return runs;
}

[[gnu::flatten]] void HybridRuns::take(PageBytes& bytes, uint32_t count, RowStarts& starts) {
  RowStarts::Appender appender(starts);
  walk(bytes, count, 1, [&](const uint8_t* data, const PackedRun& run, uint32_t length) {
    appender.add_run(data, run, length);
  });
}

void DeltaRuns::reset(PageBytes& bytes) {
  constexpr uint64_t kMostMiniblocks = 1024;
  constexpr uint64_t kLongestHeader = 40;
  const uint64_t length = std::min(kLongestHeader, bytes.remaining());
  ByteCursor header({bytes.peek(length), length});
  const uint64_t block_values = header.varint();
  const uint64_t miniblocks = header.varint();
  values_left_ = header.varint();
  if (block_values == 0 || block_values > UINT32_MAX || miniblocks == 0 ||
      miniblocks > kMostMiniblocks || block_values % (8 * miniblocks) != 0) {
    throw Malformed("the delta encoding has an impossible block size");
  }
  miniblock_values_ = block_values / miniblocks;
  widths_.resize(miniblocks);
  next_miniblock_ = miniblocks;
  // The first value is treated as a miniblock of one difference from zero.
  least_delta_ = static_cast<uint64_t>(header.zigzag());
  left_ = 1;
  width_ = 0;
  previous_ = bit_phase_ = 0;
  bytes.skip(header.position());
}

template <class Reader>
void DeltaRuns::begin_miniblock(Reader& reader) {
  if (next_miniblock_ == widths_.size()) {
    least_delta_ = static_cast<uint64_t>(from_zigzag(reader.varint()));
    std::memcpy(widths_.data(), reader.advance(8 * widths_.size()), widths_.size());
    next_miniblock_ = 0;
  }
  width_ = widths_[next_miniblock_++];
  if (width_ > 64) throw Malformed("deltas are wider than 64 bits");
  left_ = miniblock_values_;
}

void DeltaRuns::pass_over(PageBytes& bytes) {
  for (uint64_t passed = 1; passed < values_left_; passed += miniblock_values_) {
    Skimmer skimmer(bytes, 0);
    begin_miniblock(skimmer);
    skimmer.finish({}, 0, bit_phase_);
    // Writers may leave out padding that nothing follows.
    bytes.skip(std::min(miniblock_values_ * width_ / 8, bytes.remaining()));
  }
}

Encoded DeltaRuns::take(PageBytes& bytes, uint32_t count, std::span<PackedRun> table) {
  if (count > values_left_) throw Truncated();
  values_left_ -= count;
  Skimmer skimmer(bytes, bit_phase_);
  uint32_t run_count = 0;
  for (uint32_t taken = 0; taken < count;) {
    if (left_ == 0) begin_miniblock(skimmer);
    const auto length = static_cast<uint32_t>(std::min<uint64_t>(left_, count - taken));
    table[run_count++] = {least_delta_, skimmer.bit(), static_cast<uint16_t>(taken), width_};
    skimmer.advance(uint64_t{length} * width_);
    left_ -= length;
    taken += length;
  }
  const Encoded deltas = skimmer.finish(table, run_count, bit_phase_);
  // Summing here lets page slices be decoded in any order, and rows be skipped without a back end.
  previous_ += sum_of(deltas, count);
  return deltas;
}

uint32_t count_defined(const Encoded& levels, uint32_t rows, uint32_t defined_level) {
  uint32_t defined = 0;
  uint64_t highest = 0;
  for (uint32_t r = 0; r < levels.run_count; ++r) {
    const PackedRun& run = levels.runs[r];
    const uint32_t length = end_of_run(levels, r, rows) - run.first;
    if (run.width == 0) {
      highest = std::max(highest, run.base);
      if (run.base == defined_level) defined += length;
    } else if (run.width == 1) {
      for (uint32_t i = 0; i < length; i += 56) {
        defined += static_cast<uint32_t>(
            std::popcount(read_bits(levels.bytes, run.bit_offset + i, std::min(56U, length - i))));
      }
    } else if (run.width == 2) {
      defined += count_pairs(levels.bytes, run.bit_offset, length, defined_level);
      if (defined_level < 3 && count_pairs(levels.bytes, run.bit_offset, length, 3) > 0)
        highest = 3;
    } else {
      for (uint32_t i = run.first; i < run.first + length; ++i) {
        const uint64_t level = unpack(levels.bytes, run, i);
        highest = std::max(highest, level);
        if (level == defined_level) ++defined;
      }
    }
  }
  if (highest > defined_level) throw Malformed("a definition level is out of range");
  return defined;
}

}  // namespace stoker::parquet
