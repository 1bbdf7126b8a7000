#include "loader/feeders/row_picker.h"

#include <numeric>

#include "formats/slice_picks.h"

namespace stoker {
namespace {

using Numbers = std::span<const uint16_t>;

/// The strings that have some rising numbers.
class KeptStrings final : public StringReader {
 public:
  KeptStrings(StringReader& strings, const uint16_t* numbers)
      : strings_(strings), number_(numbers) {}

  uint64_t next() override {
    pass_to(*number_++);
    ++passed_;
    return strings_.next();
  }
  Bytes take() override { return strings_.take(); }
  void pass_to(uint32_t number) {
    if (number > passed_) strings_.skip(number - std::exchange(passed_, number));
  }

 private:
  StringReader& strings_;
  const uint16_t* number_;
  uint32_t passed_ = 0;
};

/// Copies the values that have some rising numbers. `Size` may be a constant.
template <class Size>
void copy_values(const uint8_t* values, Size size, Numbers numbers, uint8_t* out) {
  // Those of long lists are mostly consecutive.
  constexpr size_t kAtOnce = 16;
  const auto copy = [&](size_t i, size_t count) {
    std::memcpy(out + i * size, values + size_t{numbers[i]} * size, count * size);
  };
  size_t i = 0;
  for (; i + kAtOnce <= numbers.size(); i += kAtOnce) {
    if (numbers[i + kAtOnce - 1] == numbers[i] + kAtOnce - 1) {
      copy(i, kAtOnce);
    } else {
      for (size_t k = 0; k < kAtOnce; ++k) copy(i + k, 1);
    }
  }
  for (; i < numbers.size(); ++i) copy(i, 1);
}

void copy_any_values(const uint8_t* values, uint32_t size, Numbers numbers, uint8_t* out) {
  if (size > 8 || !std::has_single_bit(size)) return copy_values(values, size, numbers, out);
  cpu::with_size(size, [&]<class T>(T) {
    copy_values(values, std::integral_constant<size_t, sizeof(T)>(), numbers, out);
  });
}

/// A back end would find these too, but could no longer tell their rows.
void check_for_strays(const LevelsAndValues& data) {
  const PageSlice& slice = data.slice;
  const RowStarts& starts = *data.row_starts;
  const uint8_t item_level = data.stored->item_levels.front();
  for (uint32_t i = 0; slice.count < slice.rows && i < slice.rows; ++i) {
    if (slice.levels.bytes[i] >= item_level) continue;
    if (!starts.has(i) || (i + 1 < slice.rows && !starts.has(i + 1)))
      throw Malformed(explain(FaultKind::kStrayEntry, {}));
  }
}

}  // namespace

void RowPicker::add_rows(const LevelsAndValues& data) {
  const PageSlice& slice = data.slice;
  const bool is_unread = data.strings == nullptr && data.dictionary == nullptr;
  if (slice.picks == nullptr || (leaves_picks_ && is_unread && sink_.map_unread(data)))
    return sink_.add_rows(data);

  memory_.reserve(sizeof(Buffers));
  LevelsAndValues kept = data;
  kept.slice.picks = nullptr;
  keep_entries(data, kept);
  keep_levels(slice, kept.slice);
  if (kept.row_starts != nullptr) check_for_strays(kept);
  if (data.strings == nullptr) {
    keep_values(slice, kept.slice);
    return sink_.add_rows(kept);
  }
  KeptStrings strings(*data.strings, buffers().kept);
  kept.strings = &strings;
  sink_.add_rows(kept);
  strings.pass_to(slice.count);
}

void RowPicker::keep_entries(const LevelsAndValues& data, LevelsAndValues& kept) {
  Buffers& own = buffers();
  uint16_t* next = own.kept;
  if (data.repetitions == nullptr && data.row_starts == nullptr) {
    data.slice.picks->for_each([&](uint32_t row) { *next++ = static_cast<uint16_t>(row); });
    kept.slice.rows = data.slice.picks->size();
    return;
  }
  own.row_starts = {};
  if (data.row_starts == nullptr) own.row_starts.append(data.repetitions, data.slice.rows);
  uint16_t* const starts = own.counts;
  *(data.row_starts != nullptr ? *data.row_starts : own.row_starts).list(starts) =
      static_cast<uint16_t>(data.slice.rows);

  own.row_starts = {};
  RowStarts::Appender appender(own.row_starts);
  data.slice.picks->for_each([&](uint32_t row) {
    const uint32_t entries = starts[row + 1] - starts[row];
    std::iota(next, next + entries, starts[row]);
    next += entries;
    appender.add(1, 1);
    appender.add(0, entries - 1);
  });
  kept.slice.rows = static_cast<uint32_t>(next - own.kept);
  kept.row_starts = &own.row_starts;
  kept.ends_row |= next[-1] + 1U < data.slice.rows;
  if (data.repetitions == nullptr) return;
  copy_any_values(data.repetitions, 1, {own.kept, next}, own.repetitions);
  kept.repetitions = own.repetitions;
}

void RowPicker::keep_levels(const PageSlice& slice, PageSlice& kept) {
  static constexpr PackedRun kBytes{0, 0, 0, 8};
  const uint32_t entries = kept.count = kept.rows;
  if (slice.count == slice.rows) return;
  Buffers& own = buffers();
  const uint8_t* const levels = decoder_.levels(slice);
  const uint8_t defined = slice.defined_level;
  for (uint32_t i = 0, before = 0, last = own.kept[entries - 1]; i <= last; ++i) {
    own.counts[i] = static_cast<uint16_t>(before);
    before += levels[i] == defined ? 1 : 0;
  }
  uint32_t count = 0;
  for (uint32_t i = 0; i < entries; ++i) {
    const uint32_t entry = own.kept[i];
    const uint8_t level = own.levels[i] = levels[entry];
    own.kept[count] = own.counts[entry];
    count += level == defined ? 1 : 0;
  }
  kept.count = count;
  kept.levels = count < entries ? Encoded{own.levels, &kBytes, entries, 1} : Encoded{};
}

void RowPicker::keep_values(const PageSlice& slice, PageSlice& kept) {
  kept.values = {};
  if (kept.count == 0) {
    kept.coding = Coding::kPlain;
    return;
  }
  if (slice.coding == Coding::kDictionary) return keep_indices(slice, kept);
  const Numbers numbers(buffers().kept, kept.count);
  const uint32_t size = slice.format.file_size;
  uint8_t* const out = buffers().values;
  kept.values = {out, nullptr, kept.count * size};
  if (slice.coding == Coding::kSplit) {
    for (size_t i = 0; i < size; ++i)
      copy_any_values(slice.values.bytes + i * slice.count, 1, numbers, out + i * kept.count);
    return;
  }
  kept.coding = Coding::kPlain;
  copy_any_values(slice.coding == Coding::kPlain ? slice.values.bytes : decoder_.as_plain(slice),
                  size, numbers, out);
}

void RowPicker::keep_indices(const PageSlice& slice, PageSlice& kept) {
  // So many indices are unpacked together in the time that it takes to find one.
  constexpr uint32_t kCostOfASearch = 32;
  Buffers& own = buffers();
  const uint32_t count = kept.count;
  const auto size = static_cast<uint32_t>(divide_up(std::bit_width(slice.dictionary_size | 1), 8));
  uint32_t highest = 0;
  const auto pack = [&](auto index_at) {
    for (size_t i = 0; i < count; ++i) {
      const auto index = static_cast<uint32_t>(index_at(own.kept[i]));
      highest = std::max(highest, index);
      store(own.values + i * size, index);
    }
  };
  if (count * kCostOfASearch < slice.count) {
    pack([&](uint32_t number) { return unpack_at(slice.values, number); });
  } else {
    pack([all = decoder_.unchecked_indices(slice)](uint32_t number) { return all[number]; });
  }
  if (highest >= slice.dictionary_size) throw Malformed(explain(FaultKind::kDictionaryIndex, {}));
  own.indices = {0, 0, 0, static_cast<uint8_t>(8 * size)};
  kept.values = {own.values, &own.indices, count * size, 1};
}

}  // namespace stoker
