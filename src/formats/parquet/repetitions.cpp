#include "formats/parquet/repetitions.h"

#include <bit>

#include "formats/packed.h"

namespace stoker::parquet {
namespace {

/// May write 7 bytes more.
void unpack_bits(const uint8_t* bytes, uint32_t bit_offset, uint32_t count, uint8_t* out) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  for (uint32_t i = 0; i < count; i += 8) {
    const uint64_t own_bits = read_bits(bytes, bit_offset + i, 8) * kOnes & 0x8040201008040201;
    store(out + i, (own_bits + 0x7f * kOnes) >> 7 & kOnes);
  }
}

}  // namespace

RowCount count_rows(PageBytes& bytes, uint64_t entries, uint32_t deepest, RunTable& table) {
  HybridRuns runs;
  runs.reset(static_cast<uint32_t>(std::bit_width(deepest)));
  RowCount found;
  for (uint64_t done = 0; done < entries; done += kSliceRows) {
    const auto count = static_cast<uint32_t>(std::min<uint64_t>(entries - done, kSliceRows));
    const Encoded levels = runs.take(bytes, count, table);
    if (done == 0) found.begins_with_row = unpack(levels.bytes, levels.runs[0], 0) == 0;
    if (deepest == 1) found.rows_begun += count - count_defined(levels, count, 1);
    for (uint32_t r = 0; r < levels.run_count && deepest > 1; ++r) {
      for (uint32_t i = levels.runs[r].first; i < end_of_run(levels, r, count); ++i)
        found.rows_begun += unpack(levels.bytes, levels.runs[r], i) == 0 ? 1 : 0;
    }
  }
  return found;
}

void Repetitions::reset(uint64_t entries, uint32_t deepest, bool needs_levels) {
  runs_.reset(static_cast<uint32_t>(std::bit_width(deepest)));
  deepest_ = deepest;
  unread_ = entries;
  needs_levels_ = needs_levels || deepest > 1;
  if (needs_levels_) ahead_.reserve(kAhead);
  starts_ = {};
  begin_ = 0;
}

void Repetitions::refill(RunTable& table) {
  const auto count = static_cast<uint32_t>(std::min<uint64_t>(unread_, kAhead - starts_.size()));
  unread_ -= count;
  if (!needs_levels_) return runs_.take(bytes_, count, starts_);
  unpack_levels(runs_.take(bytes_, count, table), count);
  starts_.append(ahead_.data() + starts_.size(), count);
}

void Repetitions::unpack_levels(const Encoded& levels, uint32_t count) {
  std::memmove(ahead_.data(), ahead_.data() + std::exchange(begin_, 0), starts_.size());
  uint8_t* const out = ahead_.data() + starts_.size();
  for (uint32_t r = 0; r < levels.run_count; ++r) {
    const PackedRun& run = levels.runs[r];
    const uint32_t end = end_of_run(levels, r, count);
    if (run.width == 0) {
      std::memset(out + run.first, static_cast<int>(run.base), end - run.first);
    } else if (run.width == 1) {
      unpack_bits(levels.bytes, run.bit_offset, end - run.first, out + run.first);
    } else {
      for (uint32_t i = run.first; i < end; ++i) out[i] = unpack(levels.bytes, run, i);
    }
  }
  if (deepest_ > 1 && *std::max_element(out, out + count) > deepest_) {
    throw Malformed("a repetition level is out of range");
  }
}

Repetitions::Cut Repetitions::take(uint64_t rows, uint32_t most, SliceScratch& scratch) {
  if (unread_ > 0 && starts_.size() < kAhead / 2) refill(scratch.level_runs);
  const uint32_t known = starts_.size();
  // One is held back, to see if a row ends before it.
  uint32_t entries = std::min(most, unread_ > 0 ? known - 1 : known);
  uint32_t begun = starts_.count_before(entries);
  bool ends_row = starts_.has(entries);
  const auto end_after = [&](uint32_t count) {
    entries = starts_.find(begun = count);
    ends_row = true;
  };
  if (!starts_.has(0) && begun > 0) {
    // The rest of a row goes alone, so that whole rows need not be taken entry by entry with it.
    end_after(0);
  } else if (begun > rows) {
    end_after(static_cast<uint32_t>(rows));
  } else if (!ends_row && begun > 1) {
    entries = starts_.last_before(entries);
    --begun;
    ends_row = true;
  }
  starts_.take(entries, scratch.row_starts);
  const uint8_t* const levels = needs_levels_ ? ahead_.data() + begin_ : nullptr;
  begin_ += entries;
  return {levels, entries, begun, ends_row};
}

}  // namespace stoker::parquet
