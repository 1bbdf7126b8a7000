#include "scan/keys.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/catalog.h"
#include "features/column_names.h"
#include "features/ids.h"
#include "features/value_plan.h"
#include "formats/partition_value.h"
#include "scan/scan.h"

namespace stoker {
namespace {

/// Strings are read as ids, which any device makes quickly.
constexpr uint64_t kBuckets = INT64_MAX;
// These lie beyond any time in nanoseconds.
constexpr Key kNull = Key{1} << 100;
constexpr Key kFirstFraction = Key{1} << 101;

Key key_of_number(Number number) {
  if (make_integer(number)) return number.integer;
  return std::isnan(number.real) ? kNull : kFirstFraction + reinterpret_bits<uint64_t>(number.real);
}

uint64_t bits_at(const Tensor& tensor, size_t row) {
  const uint32_t size = size_of(tensor.dtype);
  return load_sized(static_cast<const uint8_t*>(tensor.data) + row * size, size);
}

}  // namespace

uint64_t hash_key(Key key, uint64_t seed) {
  // An integer takes the id that it has as a folder's name among strings.
  if (key >= INT64_MIN && key <= UINT64_MAX) key = IdTable{.buckets = kBuckets}.of_integer(key);
  return random_at(random_at(random_at(0, seed), static_cast<uint64_t>(key >> 64)),
                   random_at(0, static_cast<uint64_t>(key)));
}

size_t KeyNumbers::slot_of(Key key) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = hash_of(key) & mask;
  while (slots_[slot] != 0 && keys_[slots_[slot] - 1] != key) slot = (slot + 1) & mask;
  return slot;
}

size_t KeyNumbers::find(Key key) const {
  const uint32_t found = slots_[slot_of(key)];
  return found > 0 ? found - 1 : size();
}

size_t KeyNumbers::add(Key key) {
  const size_t number = find(key);
  if (number < size()) return number;
  keys_.push_back(key);
  const bool grows = 4 * size() > slots_.size();
  if (grows) slots_.assign(2 * slots_.size(), 0);
  for (size_t i = grows ? 0 : number; i < size(); ++i)
    slots_[slot_of(keys_[i])] = static_cast<uint32_t>(i + 1);
  return number;
}

size_t find_single_column(const Dataset& dataset, const std::string& name, const char* argument) {
  const Catalog& catalog = *dataset.catalog();
  const size_t column = ColumnNames(catalog.columns(), catalog.caveat()).find(name);
  const ColumnType& type = catalog.columns()[column];
  if (!type.lists.empty() && !type.is_loose)
    refuse_column(name, concat(argument, " needs one value a row, not ", type.describe()));
  return column;
}

KeyColumn::KeyColumn(const Dataset& dataset, const std::string& name, const char* argument)
    : dataset_(dataset),
      type_(dataset.catalog()->columns()[find_single_column(dataset, name, argument)]),
      argument_(argument) {}

Key KeyColumn::key_of(const Rate::Value& value) const {
  const auto refuse = [&](const std::string& advice) {
    refuse_column(type_.name, concat("its type is ", type_.item, ", so rates cannot have the key ",
                                     describe(value), advice));
  };
  Number number;
  if (const auto* integer = std::get_if<int64_t>(&value)) number = {*integer};
  if (const auto* integer = std::get_if<uint64_t>(&value)) number = {*integer};
  if (const auto* real = std::get_if<double>(&value)) number = {0, *real, true};
  if (std::holds_alternative<std::monostate>(value) || std::isnan(number.real)) return kNull;

  const auto* text = std::get_if<std::string>(&value);
  if (type_.item == "date") {
    const auto days = text ? parse_partition_value(*text, PartitionType::kDate) : std::nullopt;
    if (!days) refuse("; it takes dates, such as '2024-03-01'");
    return days.value_or(0);
  }
  if (type_.item.ends_with("s]")) refuse("; times can only be balanced");
  if (text && type_.is_string)
    return IdMap{.buckets = kBuckets, .parses_strings = type_.is_inferred}.of_string(
        as_bytes(*text));
  if (const auto names = dataset_.classes(); text && type_.name == "label" && !names.empty()) {
    const auto found = std::ranges::find(names, *text);
    if (found != names.end()) return found - names.begin();
    refuse_column(type_.name, concat("there is no class ", quote(*text), "; the nearest names are ",
                                     nearest_names(*text, names)));
  }
  const DType dtype = type_.item_dtype();
  const bool is_whole = make_integer(number);
  if (text || type_.is_string || (!is_whole && !is_float(dtype))) refuse("");
  // The key 0.1 means the float32 that is nearest to it.
  return key_of_number(is_whole ? number : number_from(dtype, round_to(dtype, number.real)));
}

void KeyColumn::read(const ScanOptions& options, const Take& take) const {
  Column column{type_.name};
  if (type_.is_string) column.options.buckets = kBuckets;
  // A null float is read as NaN. Other types need a second tensor to tell their nulls.
  const bool is_real = is_float(type_.item_dtype());
  if (!is_real) column.options.fill = int64_t{0};
  std::vector<Feature> features{column};
  if (!is_real) features.emplace_back(Present{type_.name});

  const Key unit = unit_factor(type_, {.name = {}, .item = "timestamp[ns]"});
  std::vector<Key> keys;
  const auto convert = [&](std::span<const Tensor> tensors, uint64_t first_rank) {
    const Tensor values = tensors.front();
    const auto* const present = static_cast<const uint8_t*>(tensors.back().data);
    keys.resize(values.shape[0]);
    for (size_t row = 0; row < keys.size(); ++row) {
      const Number number = number_from(values.dtype, bits_at(values, row));
      if (is_real) {
        keys[row] = key_of_number(number);
      } else {
        keys[row] = present[row] != 0 ? number.integer * unit : kNull;
      }
    }
    take(keys, first_rank);
  };
  scan(dataset_, dataset_.selection()->rows(), features, options, convert);
}

KeyColumn::Classes KeyColumn::classify(uint64_t most, const ScanOptions& options) const {
  KeyNumbers known;
  PackedNumbers numbers;
  read(options, [&](std::span<const Key> keys, uint64_t /*first_rank*/) {
    for (const Key key : keys) numbers.push_back(known.add(key));
    if (known.size() > most) {
      refuse_column(type_.name,
                    concat("it has more than the ", most, " values that ", argument_, " can take"));
    }
  });
  return {std::move(numbers), known.size()};
}

std::string describe(const Rate::Value& value) {
  const auto show = []<class Value>(const Value& held) -> std::string {
    if constexpr (std::is_same_v<Value, std::monostate>) {
      return "None";
    } else if constexpr (std::is_same_v<Value, std::string>) {
      return quote(held);
    } else {
      std::array<char, 32> text{};
      return {text.data(), std::to_chars(text.data(), text.data() + text.size(), held).ptr};
    }
  };
  return std::visit(show, value);
}

std::vector<uint64_t> ranks_of_places(const Selection& selection) {
  std::vector<uint64_t> places = list_rows(selection, {0, selection.size()});
  // A search of a list is quicker than counting the bits of a bitmap.
  std::vector<uint64_t> rows(selection.rows().size());
  selection.rows().copy({0, rows.size()}, rows.data());
  for (size_t i = 0; i < places.size(); ++i) {
    if (i % (1 << 18) == 0) WaitScope::poll();
    places[i] = std::ranges::lower_bound(rows, places[i]) - rows.begin();
  }
  return places;
}

}  // namespace stoker
