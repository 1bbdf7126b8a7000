#include "features/flatten.h"

#include <algorithm>
#include <map>

namespace stoker {
namespace {

using OutputKind = RecordProgram::Output::Kind;

bool is_flat(const RecordProgram& features, const ListSource& source) {
  return source.depth == 1 && (source.values.ids || !features.slots[source.slot].type.is_string);
}

class Flattener {
 public:
  explicit Flattener(const RecordProgram& features) : features_(features) {
    program_.batch_rows = features.scalars.batch_rows;
    for (const Slot& slot : features.slots) types_[slot.column] = &slot.type;
  }

  Program run() && {
    // Lists come first, so that their lengths need no source of their own.
    for (const RaggedPlan& plan : features_.ragged) {
      for (const ListSource& source : plan.sources) sources_.add(source_of(source));
    }
    for (const PaddedPlan& plan : features_.padded) sources_.add(source_of(plan.source));
    for (const RecordProgram::Output& output : features_.outputs) {
      if (output.kind == OutputKind::kScalars) add(features_.scalars.tensors[output.index]);
      if (output.kind == OutputKind::kPadded) add(features_.padded[output.index]);
      if (output.kind == OutputKind::kRagged) add(features_.ragged[output.index]);
    }
    program_.sources = std::move(sources_.all);
    return std::move(program_);
  }

 private:
  SourceColumn source_of(const ListSource& source) const {
    const Slot& slot = features_.slots[source.slot];
    return {slot.column,       source.values.element.source, View::kValues,
            source.values.ids, !source.is_promoted,          slot.type.reading};
  }

  Element reading(const ListSource& source) {
    Element element = source.values.element;
    element.column = sources_.add(source_of(source));
    return element;
  }

  Element reading(Element element) {
    const SourceColumn& source = features_.scalars.sources[element.column];
    const ColumnType* const type = source.column ? types_.at(*source.column) : nullptr;
    if (type == nullptr || type->lists.empty()) {
      element.column = sources_.add(source);
      return element;
    }
    element.column = spans_of(source, *type);
    if (element.operation == Operation::kValue) element.operation = Operation::kListLength;
    element.shortcut = Shortcut::kNone;
    return element;
  }

  /// Any source of a column's lists has their lengths, and which are null.
  uint32_t spans_of(SourceColumn source, const ColumnType& type) {
    if (const auto known = sources_.first_of(source.column)) return *known;
    source.is_list = true;
    source.view = type.is_string ? View::kLength : View::kValues;
    source.dtype = type.is_string ? DType::kInt32 : type.item_dtype();
    return sources_.add(source);
  }

  void add(const TensorPlan& scalars) {
    const Element* const first = &features_.scalars.elements[scalars.first_element];
    std::vector<Element> elements;
    for (const Element& element :
         std::span(first, first->operation == Operation::kOneHot ? 1 : scalars.width))
      elements.push_back(reading(element));
    program_.add(scalars, elements);
  }

  void add(const PaddedPlan& plan) {
    const Element element = reading(plan.source);
    program_.add({.width = static_cast<uint32_t>(plan.length),
                  .dtype = element.result,
                  .is_matrix = true,
                  .kind = TensorPlan::Kind::kPadded,
                  .keeps_last = plan.keep == Keep::kLast,
                  .is_exact = plan.is_exact,
                  .padding = plan.padding},
                 {element});
  }

  void add(const RaggedPlan& plan) {
    const TensorPlan tensor{.width = static_cast<uint32_t>(plan.sources.size()),
                            .dtype = plan.dtype,
                            .kind = TensorPlan::Kind::kRagged,
                            .offsets_dtype = plan.offsets_dtype,
                            .has_capacity = plan.capacity.has_value(),
                            .first_key = static_cast<uint32_t>(program_.keys.size()),
                            .most_items = plan.most_items()};
    std::vector<Element> elements;
    for (const ListSource& source : plan.sources) {
      program_.keys.push_back({static_cast<uint32_t>(program_.tensors.size()),
                               static_cast<uint32_t>(program_.elements.size() + elements.size())});
      elements.push_back(reading(source));
    }
    program_.add(tensor, elements);
  }

  const RecordProgram& features_;
  std::map<size_t, const ColumnType*> types_;
  SourceSet sources_;
  Program program_;
};

}  // namespace

bool is_flat(const RecordProgram& features) {
  const auto is_flat_source = [&](const ListSource& source) { return is_flat(features, source); };
  return features.images.empty() &&
         std::ranges::all_of(features.slots,
                             [](const Slot& slot) { return slot.type.lists.size() <= 1; }) &&
         std::ranges::all_of(features.padded, is_flat_source, &PaddedPlan::source) &&
         std::ranges::all_of(features.ragged, [&](const RaggedPlan& plan) {
           return std::ranges::all_of(plan.sources, is_flat_source);
         });
}

Program flatten(const RecordProgram& features) { return Flattener(features).run(); }

}  // namespace stoker
