#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "stoker/dataset.h"
#include "stoker/scan.h"

namespace stoker {

/// An exact number of any size, such as "19.99" or "-1.5E+30".
struct Decimal {
  std::string text;
};

struct Time {
  /// An instant counts from the start of 1970 in UTC, and a time of day from midnight. A
  /// local time has no zone, and counts from the start of 1970 in that of the column.
  enum class Kind : uint8_t { kInstant, kTimeOfDay, kDuration, kLocal };

  Kind kind = Kind::kInstant;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
};

/// What a column is compared with. For a date, a timestamp or a time of day, a string is ISO 8601.
using Literal = std::variant<bool, int64_t, uint64_t, double, Decimal, std::string, Time>;

/// True, false or null for each row, by SQL's rules. `col` makes one.
struct Condition {
  enum class Kind : uint8_t {
    kEqual,
    kLess,
    kLessOrEqual,
    kGreater,
    kGreaterOrEqual,
    kIn,
    kIsTrue,
    kIsNan,
    kIsNull,
    kNot,
    kAnd,
    kOr,
  };

  struct Step {
    Kind kind = Kind::kIsTrue;
    std::string column{};
    /// Tests the length of the column's lists or strings.
    bool of_length = false;
    /// One for a comparison, and any number for `kIn`.
    std::vector<Literal> values{};
  };

  /// In postfix order: `kNot`, `kAnd` and `kOr` follow what they apply to.
  std::vector<Step> steps;
};

Condition operator~(Condition condition);
Condition operator&(Condition left, const Condition& right);
Condition operator|(Condition left, const Condition& right);

/// A column, or its lengths, in a condition.
struct Operand {
  using Kind = Condition::Kind;

  Condition operator==(const Literal& value) const { return test(Kind::kEqual, {value}); }
  Condition operator!=(const Literal& value) const { return ~test(Kind::kEqual, {value}); }
  Condition operator<(const Literal& value) const { return test(Kind::kLess, {value}); }
  Condition operator<=(const Literal& value) const { return test(Kind::kLessOrEqual, {value}); }
  Condition operator>(const Literal& value) const { return test(Kind::kGreater, {value}); }
  Condition operator>=(const Literal& value) const { return test(Kind::kGreaterOrEqual, {value}); }
  /// Includes both ends.
  Condition between(const Literal& low, const Literal& high) const {
    return (*this >= low) & (*this <= high);
  }
  Condition isin(std::vector<Literal> values) const { return test(Kind::kIn, std::move(values)); }
  Condition is_nan() const { return test(Kind::kIsNan, {}); }
  Condition is_null() const { return test(Kind::kIsNull, {}); }
  /// The items of a list, or the bytes of a string.
  Operand len() const { return {column, true}; }

  Condition test(Kind kind, std::vector<Literal> values) const {
    return {{{kind, column, of_length, std::move(values)}}};
  }

  std::string column;
  bool of_length = false;
};

inline Operand col(std::string name) { return {std::move(name)}; }

/// The rows for which the condition is true. It reads only the condition's columns, and of those
/// only the rows that metadata does not decide. Throws `std::invalid_argument` for a condition that
/// does not suit the columns.
Dataset filter(const Dataset& dataset, const Condition& condition, const ScanOptions& options = {});

}  // namespace stoker
