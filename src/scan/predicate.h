#pragma once

#include "dataset/catalog.h"
#include "stoker/features.h"
#include "stoker/filter.h"

namespace stoker {

/// A condition, checked against a catalog's columns. Its negations are moved onto its tests, so
/// that a null can count as false from there on.
class Predicate {
 public:
  /// One test of one column.
  struct Test {
    /// Among `columns()`.
    size_t slot = 0;
    /// Nothing to test that the column is not null.
    std::optional<Within> within{};
    /// For a test of ids, the keys that pass, in order. A string's key is its rank.
    std::vector<uint64_t> members{};
    bool is_negated = false;
  };

  /// Throws `std::invalid_argument` if the condition does not suit the columns.
  Predicate(const Condition& condition, const Catalog& catalog);

  /// The catalog's columns that it tests.
  const std::vector<size_t>& columns() const { return columns_; }
  uint64_t hash() const;

  /// Serves as the `Judge` of those columns.
  std::vector<Verdict> judge(Range rows, const std::vector<ColumnSummary>& summaries) const;

  /// What a scan must read: one for each test.
  std::vector<Feature> features() const;
  /// From a batch of those, a bit for each row that is set if the condition is true. Bits after the
  /// last row mean nothing.
  std::vector<uint64_t> evaluate(std::span<const Tensor> outcomes) const;

 private:
  enum class Step : uint8_t { kTest, kAnd, kOr };

  void add(Test test);
  void add_length_tests(const Condition::Step& step, Test test);
  /// Combines so many words of each test, which `write(test, words)` gives.
  template <class Write>
  std::vector<uint64_t> combine(size_t words, Write write) const;

  const std::vector<ColumnType>& types_;
  std::vector<size_t> columns_;
  std::vector<Test> tests_;
  /// In postfix order.
  std::vector<Step> steps_;
};

}  // namespace stoker
