#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "features/column_names.h"
#include "features/value_plan.h"

namespace stoker {

/// One tensor of a batch, or the pair of a `Ragged`.
struct TensorPlan {
  enum class Kind : uint8_t { kScalars, kPadded, kRagged };

  uint64_t offset = 0;  // In a batch of the usual size.
  uint32_t first_element = 0;
  /// Of a `Ragged`, the number of its keys, which each have an element.
  uint32_t width = 1;
  DType dtype = DType::kFloat32;
  bool is_matrix = false;
  Kind kind = Kind::kScalars;

  // As in a `PaddedPlan` and a `RaggedPlan`.
  bool keeps_last = false;
  bool is_exact = false;
  DType offsets_dtype = DType::kInt64;
  bool has_capacity = false;
  uint32_t first_key = 0;
  uint64_t padding = 0;
  uint64_t most_items = 0;

  STOKER_SHARED bool is_ragged() const { return kind == Kind::kRagged; }
  /// Ragged tensors lie apart from the rest.
  STOKER_SHARED uint64_t row_bytes() const {
    return is_ragged() ? 0 : uint64_t{width} * size_of(dtype);
  }
  /// With the padding that aligns the next tensor.
  STOKER_SHARED uint64_t bytes(uint64_t rows) const { return round_up(rows * row_bytes(), 256); }
};

/// One column of a `Ragged`.
struct ListKey {
  uint32_t tensor = 0;
  uint32_t element = 0;
};

/// Where tensor number `index` starts in a batch with room for `rows`.
STOKER_SHARED uint64_t tensor_offset(const TensorPlan* tensors, uint64_t index, uint64_t rows) {
  uint64_t offset = 0;
  for (uint64_t i = 0; i < index; ++i) offset += tensors[i].bytes(rows);
  return offset;
}

/// What is taken from a column's rows. A null stays one in each.
enum class View : uint8_t { kValues, kLength, kPresence };

/// A column that windows hold.
struct SourceColumn {
  /// In the dataset; nothing for the row numbers.
  std::optional<size_t> column;
  DType dtype = DType::kInt64;
  View view = View::kValues;
  IdMap ids{};
  /// Its rows are lists of `dtype`.
  bool is_list = false;
  Reading reading = Reading::kOwn;

  /// What a window has for each row, apart from its heap.
  uint32_t row_size() const { return is_list ? 8 : size_of(dtype); }
  bool operator==(const SourceColumn&) const = default;
};

/// Numbers sources, so that features which read a column in the same way share one.
class SourceSet {
 public:
  uint32_t add(const SourceColumn& source);
  std::optional<uint32_t> first_of(std::optional<size_t> column) const;

  std::vector<SourceColumn> all;

 private:
  std::multimap<std::optional<size_t>, uint32_t> numbers_;
};

/// Features, checked against a schema and flattened into what back ends run.
struct Program {
  /// Sets where the tensor and its elements are. Throws `std::invalid_argument`.
  void add(TensorPlan tensor, const std::vector<Element>& its_elements);
  /// What a batch with room for `rows` takes without its ragged tensors.
  uint64_t dense_bytes(uint64_t rows) const {
    return tensor_offset(tensors.data(), tensors.size(), rows);
  }
  std::vector<SourceColumn> sources;
  std::vector<Element> elements;
  std::vector<TensorPlan> tensors;
  std::vector<ListKey> keys;
  /// The rows that a batch has room for, and their `dense_bytes`.
  uint64_t batch_rows = 0;
  uint64_t batch_bytes = 0;
};

/// For features that take a number a column and row. Any source for the row numbers comes last.
/// Throws `std::invalid_argument` for features that do not suit the columns.
Program compile(const std::vector<Feature>& features, const ColumnNames& columns,
                const ProgramOptions& options);

}  // namespace stoker
