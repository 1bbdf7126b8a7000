#include "formats/tfrecord/example_cells.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace stoker::tfrecord {
namespace {

constexpr uint32_t kUnread = UINT32_MAX;

uint8_t* write_length(uint8_t* out, uint64_t length) {
  store(out, static_cast<uint32_t>(length));
  return out + sizeof(uint32_t);
}

}  // namespace

ExampleCells::ExampleCells(const Schema& schema, std::span<const ParsedColumn> parsed_columns)
    : schema_(schema),
      parsed_columns_(parsed_columns),
      places_(schema.features().size(), kUnread),
      messages_(parsed_columns.size()) {
  for (uint32_t i = 0; i < parsed_columns.size(); ++i) places_[parsed_columns[i].column] = i;
  refuses_unseen_ = schema.refuses_unseen() && std::ranges::count(places_, kUnread) == 0;
}

uint64_t ExampleCells::scratch_bytes(const FeatureInfo& feature, const ParsedColumn& parsed) {
  if (parsed.type.lists.empty()) return 0;
  return feature.most.leaves * size_of(parsed.type.dtype.value_or(DType::kInt64)) +
         feature.most.inner_lists * sizeof(uint32_t);
}

void ExampleCells::parse(Bytes data, Cell* cells, uint64_t stride, Arena& scratch) {
  std::ranges::fill(messages_, Bytes{});
  size_t ordinal = 0;
  for_each_entry(data, nullptr, [&](const Entry& entry) {
    const std::optional<uint32_t> column = finder_.find(schema_, entry, ordinal++);
    if (column && places_[*column] != kUnread) messages_[places_[*column]] = entry.message;
    if (!column && refuses_unseen_) {
      throw Malformed(
          concat("its feature ", quote(entry.name), " is not in the schema", schema_.caveat()));
    }
  });
  for (size_t i = 0; i < parsed_columns_.size(); ++i) {
    const Bytes message = messages_[places_[parsed_columns_[i].column]];
    cells[i * stride] = parsed_columns_[i].type.lists.empty()
                            ? single(checked(Values(message), i), i)
                            : lists(message, i, scratch);
  }
}

Values ExampleCells::checked(const Values& values, size_t parsed_index) const {
  const Kind expected = schema_.features()[parsed_columns_[parsed_index].column].kind;
  if (values.kind() != expected && values.kind() != Kind::kNone) {
    throw BadCell(parsed_index, concat("it holds ", name_of(values.kind()), " values here, but ",
                                       name_of(expected), " in other records", schema_.caveat()));
  }
  return values;
}

Cell ExampleCells::single(const Values& values, size_t parsed_index) const {
  Cell cell;
  const auto take = [&](const Cell& found) {
    if (std::exchange(cell, found).is_null != 0) return;
    throw BadCell(parsed_index,
                  concat("it holds ", values.count(), " values where one was expected; ",
                         "Ragged and Padded load lists", schema_.caveat()));
  };
  if (values.kind() == Kind::kBytes) {
    values.for_each_payload([&](Bytes string) { take(Cell::string(string)); });
  } else {
    values.for_each_number([&](uint64_t bits) { take(Cell::number(bits)); });
  }
  return cell;
}

Cell ExampleCells::lists(Bytes message, size_t parsed_index, Arena& scratch) const {
  const ColumnType& type = parsed_columns_[parsed_index].type;
  const bool has_steps = type.lists.size() > 1;
  if (has_steps ? message.data() == nullptr : Values(message).kind() == Kind::kNone) return {};
  const auto for_each_list = [&](auto take) {
    if (!has_steps) return take(checked(Values(message), parsed_index));
    for_each_step(message, nullptr, [&](const Values& step) { take(checked(step, parsed_index)); });
  };

  uint64_t steps = 0;
  uint64_t strings = 0;
  uint64_t leaves = 0;
  for_each_list([&](const Values& values) {
    steps += has_steps ? 1 : 0;
    strings += type.is_string ? values.count() : 0;
    leaves += values.measure().most;
  });
  const uint64_t lengths = sizeof(uint32_t) * (steps + strings);
  uint8_t* const data =
      scratch.allocate(lengths + leaves * size_of(type.dtype.value_or(DType::kInt64)));
  uint8_t* step_length = data;
  uint8_t* string_length = data + sizeof(uint32_t) * steps;
  uint8_t* out = data + lengths;
  for_each_list([&](const Values& values) {
    if (has_steps) step_length = write_length(step_length, values.count());
    if (values.kind() == Kind::kInt64) {
      return values.for_each_number(
          [&](uint64_t bits) { store(std::exchange(out, out + 8), bits); });
    }
    values.for_each_payload([&](Bytes bytes) {
      if (type.is_string) string_length = write_length(string_length, bytes.size());
      out = std::ranges::copy(bytes, out).out;
    });
  });
  return Cell::list(data, has_steps ? steps : type.is_string ? strings : leaves);
}

}  // namespace stoker::tfrecord
