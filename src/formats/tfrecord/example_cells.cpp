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

/// A role's number is its feature's place. It takes single values unless its message is kept.
class ExampleCells::Writer {
 public:
  Writer(ExampleCells& parser, Cell* cells, uint64_t stride)
      : parser_(parser), cells_(cells), stride_(stride) {}

  std::optional<Role> role_of(std::string_view name) const {
    std::optional<Role> role = parser_.schema_.find(name, false);
    if (!role) return role;
    role->number = parser_.places_[role->number];
    role->takes_single =
        role->number != kUnread && !std::ranges::binary_search(parser_.kept_, role->number);
    return role;
  }

  void take_single(const Role& role, uint64_t bits) const {
    Cell& cell = cells_[role.number * stride_];
    cell.bits = bits;
    cell.is_null = 0;
  }

  void take_single(const Role& role, Bytes string) const {
    cells_[role.number * stride_] = Cell::string(string);
  }

  void take(const Role& role, Bytes message) const {
    if (role.takes_single) {
      cells_[role.number * stride_] =
          message.empty() ? Cell{} : parser_.single(Values(message), role.number);
    } else if (role.number != kUnread) {
      parser_.messages_[role.number] = message;
    }
  }

  void take_other(const Entry& entry) const { parser_.keep(entry); }

 private:
  ExampleCells& parser_;
  Cell* cells_;
  uint64_t stride_;
};

ExampleCells::ExampleCells(const Schema& schema, std::span<const ParsedColumn> parsed_columns,
                           bool may_use_pext)
    : schema_(schema),
      parsed_columns_(parsed_columns),
      predictor_(may_use_pext),
      places_(schema.features().size(), kUnread),
      messages_(parsed_columns.size()) {
  std::vector<bool> is_shared(places_.size());
  for (uint32_t i = 0; i < parsed_columns.size(); ++i) {
    const size_t column = parsed_columns[i].column;
    is_shared[column] = std::exchange(places_[column], i) != kUnread;
  }
  for (uint32_t i = 0; i < parsed_columns.size(); ++i) {
    const auto& [column, type] = parsed_columns[i];
    if (is_shared[column] || !type.lists.empty() || schema.features()[column].is_sequence)
      kept_.push_back(i);
  }
  refuses_unseen_ = schema.refuses_unseen() && std::ranges::count(places_, kUnread) == 0;
}

uint64_t ExampleCells::scratch_bytes(const FeatureInfo& feature, const ParsedColumn& parsed) {
  if (parsed.type.lists.empty()) return 0;
  return feature.most.leaves * size_of(parsed.type.dtype.value_or(DType::kInt64)) +
         feature.most.inner_lists * sizeof(uint32_t);
}

void ExampleCells::parse(Bytes data, Cell* cells, uint64_t stride, Arena& scratch) {
  // As bytes, which makes it one store.
  static constexpr Cell kNull{};
  for (size_t i = 0, count = parsed_columns_.size(); i < count; ++i)
    std::memcpy(cells + i * stride, &kNull, sizeof(Cell));
  for (const uint32_t i : kept_) messages_[i] = {};
  try {
    predictor_.walk(data, Writer(*this, cells, stride));
  } catch (const Malformed&) {
    // A later feature of the same name may replace the bad one, or another fault may come first.
    return parse_slowly(data, cells, stride, scratch);
  }
  for (const uint32_t i : kept_) cells[i * stride] = from_kept(i, scratch);
}

void ExampleCells::parse_slowly(Bytes data, Cell* cells, uint64_t stride, Arena& scratch) {
  std::ranges::fill(messages_, Bytes{});
  for_each_entry(data, nullptr, [this](const Entry& entry) { keep(entry); });
  for (size_t i = 0; i < parsed_columns_.size(); ++i) cells[i * stride] = from_kept(i, scratch);
}

void ExampleCells::keep(const Entry& entry) {
  const std::optional<Role> known = schema_.find(entry.name, entry.is_sequence);
  if (known && places_[known->number] != kUnread) messages_[places_[known->number]] = entry.message;
  if (!known && refuses_unseen_) {
    throw Malformed(
        concat("its feature ", quote(entry.name), " is not in the schema", schema_.caveat()));
  }
}

Cell ExampleCells::from_kept(size_t parsed_index, Arena& scratch) const {
  const ParsedColumn& parsed = parsed_columns_[parsed_index];
  const Bytes message = messages_[places_[parsed.column]];
  return parsed.type.lists.empty() ? single(Values(message), parsed_index)
                                   : lists(message, parsed_index, scratch);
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
  checked(values, parsed_index);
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
