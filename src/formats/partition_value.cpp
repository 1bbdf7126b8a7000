#include "formats/partition_value.h"

#include <chrono>

#include "base/portable.h"
#include "base/text.h"

namespace stoker {
namespace {

/// In `form`, a 0 stands for any digit.
bool starts_like(std::string_view text, std::string_view form) {
  for (size_t i = 0; i < form.size(); ++i) {
    if (i == text.size() || (is_digit(text[i]) ? '0' : text[i]) != form[i]) return false;
  }
  return true;
}

std::optional<int64_t> parse_date(std::string_view text) {
  if (text.size() != 10 || !starts_like(text, "0000-00-00")) return std::nullopt;
  const auto part = [text](size_t first, size_t count) {
    return static_cast<int>(parse_integer(text.substr(first, count)).value_or(0));
  };
  const auto date = std::chrono::year(part(0, 4)) / part(5, 2) / part(8, 2);
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

std::optional<int64_t> parse_float(std::string_view text) {
  const std::optional<double> number = parse_number<double>(text);
  return number ? std::optional(reinterpret_bits<int64_t>(*number)) : std::nullopt;
}

std::optional<int64_t> parse_boolean(std::string_view text) {
  const std::string lower = lower_case(text);
  if (lower != "true" && lower != "false") return std::nullopt;
  return lower == "true" ? 1 : 0;
}

/// Codes such as "01.5" and "12e3" could be read as floats too, but no writer prints one so.
bool is_plain_float(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const size_t mark = text.find_first_not_of("0123456789");
  if (mark == std::string_view::npos || !plain_integer(text.substr(0, mark))) return false;
  const std::string_view rest = text.substr(mark);
  return (starts_like(rest, ".0") || starts_like(rest, "e-0") || starts_like(rest, "e+0")) &&
         parse_float(text);
}

}  // namespace

std::optional<__int128> plain_integer(std::string_view text) {
  if (text.starts_with("-0") || (text.starts_with('0') && text.size() > 1)) return std::nullopt;
  if (text.starts_with('-')) return parse_integer(text);
  return parse_number<uint64_t>(text);
}

PartitionType infer_partition_type(std::string_view text) {
  if (plain_integer(text) && parse_integer(text)) return PartitionType::kInt64;
  if (parse_date(text)) return PartitionType::kDate;
  if (parse_boolean(text)) return PartitionType::kBool;
  return is_plain_float(text) ? PartitionType::kFloat64 : PartitionType::kString;
}

std::optional<int64_t> parse_partition_value(std::string_view text, PartitionType type) {
  if (type == PartitionType::kFloat64) return parse_float(text);
  if (type == PartitionType::kBool) return parse_boolean(text);
  return type == PartitionType::kDate ? parse_date(text) : parse_integer(text);
}

ColumnType partition_column(std::string name, PartitionType type) {
  constexpr std::array kDTypes{DType::kUInt8, DType::kInt64, DType::kFloat64, DType::kBool,
                               DType::kInt32};
  const auto index = static_cast<size_t>(type);
  return {std::move(name), std::string(kPartitionTypeNames.at(index)), kDTypes.at(index),
          type == PartitionType::kString};
}

}  // namespace stoker
