#pragma once

#include "features/element.h"
#include "features/ids.h"
#include "stoker/features.h"

namespace stoker {

struct ProgramOptions {
  uint64_t batch_rows = 1;
  std::optional<Scalar> fill;
  bool narrow = false;
  bool widen = false;
};

/// What becomes of a column's numbers, strings or bytes: ids, if it asks for them, and then
/// results.
struct ValuePlan {
  IdMap ids;
  /// Its `column` is left for the caller to fill in.
  Element element;
};

/// How to decode a column so that no value is changed, or refused, before these options need it.
Reading reading_for(const ColumnType& column, const ValueOptions& value);

/// The start of a recipe: how to take the column's values, and what replaces the missing ones.
Element element_of(const ColumnType& column, const std::optional<Scalar>& fill);

/// `column` is as `reading_for` has it read. Throws `std::invalid_argument` for options that do not
/// suit it.
ValuePlan plan_values(const ColumnType& column, const ValueOptions& value,
                      const ProgramOptions& options);

ValuePlan plan_within(const ColumnType& column, const Within& within);

/// A column's own options win over those that it shares with others, except for `dtype`.
ValueOptions merged(ValueOptions own, const ValueOptions& shared);

Number to_number(const Scalar& scalar);

/// The type that a tensor of `type` is delivered as.
DType deliverable(DType type, const ProgramOptions& options);

[[noreturn]] void refuse_column(const std::string& name, const std::string& cause);

/// The cause of a fault that `element` raised, and what to do about it.
std::string explain(FaultKind kind, const Element& element);
std::string explain_capacity(uint64_t capacity);
std::string explain_length(uint64_t length);

}  // namespace stoker
