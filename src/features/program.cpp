#include "features/program.h"

#include <stdexcept>

#include "base/text.h"

namespace stoker {
namespace {

constexpr uint32_t kMostElements = 1 << 19;
constexpr int64_t kMostClasses = 1 << 24;
constexpr uint64_t kLargestBatch = uint64_t{1} << 50;
constexpr uint32_t kRowNumbers = UINT32_MAX;

class Compiler {
 public:
  Compiler(const ColumnNames& columns, const ProgramOptions& options)
      : columns_(columns), options_(options) {
    program_.batch_rows = options.batch_rows;
  }

  void operator()(const Column& column) { add({value(column.name, column.options)}, 1, false); }

  void operator()(const Stack& stack) {
    if (stack.columns.empty()) throw std::invalid_argument("a Stack needs at least one column");
    std::vector<Element> elements;
    for (const Column& column : stack.columns) {
      elements.push_back(value(column.name, merged(column.options, stack.options)));
      if (elements.back().result != elements.front().result) {
        throw std::invalid_argument(
            concat("a Stack of mixed types needs a dtype: ", quote(stack.columns.front().name),
                   " is ", name_of(elements.front().result), " and ", quote(column.name), " is ",
                   name_of(elements.back().result)));
      }
    }
    add(elements, elements.size(), true);
  }

  void operator()(const OneHot& one_hot) {
    if (one_hot.classes < 1 || one_hot.classes > kMostClasses) {
      refuse_column(one_hot.name, concat("classes must be from 1 to ", kMostClasses));
    }
    const size_t column = columns_.find(one_hot.name);
    const ColumnType type = columns_.read_for(column, {.dtype = DType::kInt64});
    Element element = reading(source_of_values(column, type, {}), element_of(type, options_.fill));
    element.operation = Operation::kOneHot;
    element.result = deliverable(one_hot.dtype, options_);
    element.classes = static_cast<uint32_t>(one_hot.classes);
    element.has_offset = one_hot.offset != 0;
    element.offset = {one_hot.offset};
    add({element}, element.classes, true);
  }

  void operator()(const Present& present) {
    const size_t column = columns_.find(present.name);
    const ColumnType& type = columns_[column];
    const bool is_number = type.lists.empty() && !type.is_string && !type.is_loose;
    const SourceColumn presence{column, DType::kInt64, View::kPresence};
    Element element =
        reading(is_number ? source_of_values(column, type, {}) : presence, {Operation::kPresent});
    element.result = DType::kBool;
    add({element}, 1, false);
  }

  void operator()(const Length& length) {
    const size_t column = columns_.find(length.name);
    const ColumnType& type = columns_[column];
    if (type.lists.empty() && !type.is_string && !type.is_loose && !type.is_null()) {
      refuse_column(length.name, concat("Length takes a list or string, not ", type.item));
    }
    ColumnType lengths{length.name};
    lengths.hold(DType::kInt64);
    add({reading({column, DType::kInt64, View::kLength},
                 plan_values(lengths, {.fill = int64_t{0}}, options_).element)},
        1, false);
  }

  void operator()(const RowIndex& /*feature*/) {
    add_row_fact(Operation::kRowIndex, DType::kInt64);
  }
  void operator()(const RowMask& mask) { add_row_fact(Operation::kRowMask, mask.dtype); }

  void operator()(const Named& named) { (*this)(Column{named.name}); }

  template <class ListOrImage>
  void operator()(const ListOrImage& /*feature*/) {
    throw std::logic_error("the feature is not flat");
  }

  Program finish() && {
    program_.sources = std::move(sources_.all);
    // A row mask reads nothing, but every element names a column.
    if (wants_row_numbers_ || program_.sources.empty()) program_.sources.push_back({});
    const auto last = static_cast<uint32_t>(program_.sources.size() - 1);
    for (Element& element : program_.elements) {
      if (element.column != kRowNumbers) continue;
      element.column = last;
      element.source = program_.sources[last].dtype;
    }
    return std::move(program_);
  }

 private:
  static SourceColumn source_of_values(size_t column, const ColumnType& type, const IdMap& ids) {
    if ((!type.lists.empty() && !type.is_loose) || (type.is_string && !ids)) {
      refuse_column(type.name,
                    concat("its type is ", type.describe(), ", not a number; see ",
                           type.lists.empty() ? "buckets= and vocabulary=, or " : "",
                           "Ragged and Padded", type.is_string ? " with decode='bytes'" : ""));
    }
    return {column, ids ? ids.dtype() : type.item_dtype(), View::kValues, ids, false, type.reading};
  }

  Element reading(const SourceColumn& source, Element element) {
    element.column = sources_.add(source);
    element.source = source.dtype;
    return element;
  }

  Element value(const std::string& name, const ValueOptions& options) {
    const size_t column = columns_.find(name);
    const ColumnType type = columns_.read_for(column, options);
    const ValuePlan plan = plan_values(type, options, options_);
    return reading(source_of_values(column, type, plan.ids), plan.element);
  }

  void add_row_fact(Operation operation, DType dtype) {
    Element element;
    element.operation = operation;
    element.column = kRowNumbers;
    element.result = deliverable(dtype, options_);
    wants_row_numbers_ |= operation == Operation::kRowIndex;
    add({element}, 1, false);
  }

  void add(const std::vector<Element>& elements, uint64_t width, bool is_matrix) {
    program_.add({.width = static_cast<uint32_t>(width),
                  .dtype = elements.front().result,
                  .is_matrix = is_matrix},
                 elements);
  }

  const ColumnNames& columns_;
  const ProgramOptions& options_;
  SourceSet sources_;
  bool wants_row_numbers_ = false;
  Program program_;
};

}  // namespace

uint32_t SourceSet::add(const SourceColumn& source) {
  auto [number, end] = numbers_.equal_range(source.column);
  while (number != end && all[number->second] != source) ++number;
  if (number != end) return number->second;
  all.push_back(source);
  return numbers_.emplace(source.column, all.size() - 1)->second;
}

std::optional<uint32_t> SourceSet::first_of(std::optional<size_t> column) const {
  const auto [first, end] = numbers_.equal_range(column);
  return first != end ? std::optional(first->second) : std::nullopt;
}

void Program::add(TensorPlan tensor, const std::vector<Element>& its_elements) {
  tensor.offset = batch_bytes;
  tensor.first_element = static_cast<uint32_t>(elements.size());
  tensors.push_back(tensor);
  elements.insert(elements.end(), its_elements.begin(), its_elements.end());
  batch_bytes += tensor.bytes(batch_rows);
  if (elements.size() >= kMostElements || batch_bytes > kLargestBatch) {
    throw std::invalid_argument("the features make too large a batch");
  }
}

Program compile(const std::vector<Feature>& features, const ColumnNames& columns,
                const ProgramOptions& options) {
  Compiler compiler(columns, options);
  for (const Feature& feature : features) std::visit(compiler, feature);
  return std::move(compiler).finish();
}

}  // namespace stoker
