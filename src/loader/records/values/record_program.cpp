#include "loader/records/values/record_program.h"

#include <map>
#include <stdexcept>

#include "base/text.h"

namespace stoker {
namespace {

using OutputKind = RecordProgram::Output::Kind;

constexpr uint64_t kLongestPadding = 1 << 24;
constexpr uint64_t kLargestCapacity = uint64_t{1} << 40;

class Compiler {
 public:
  Compiler(RecordProgram& program, const ColumnNames& columns, const ProgramOptions& options)
      : program_(program), columns_(columns), options_(options) {}

  void operator()(const Named& named) {
    const ColumnType& type = columns_[columns_.find(named.name)];
    if (type.is_loose && !type.lists.empty()) return (*this)(Ragged{{named.name}});
    (*this)(Column{named.name});
  }

  void operator()(const Column& column) {
    const size_t number = columns_.find(column.name);
    const ColumnType& type = columns_[number];
    const bool is_id = column.options.buckets || column.options.vocabulary;
    if ((type.lists.empty() || type.is_loose) && (!type.is_string || is_id)) {
      return add(OutputKind::kScalars, scalars_, column);
    }
    const ListSource source = list_source(number, false, column.options);
    if (source.depth > 1 || !type.has_fixed_shape()) return add_ragged({source}, std::nullopt);
    add(OutputKind::kPadded, program_.padded, {source, type.lists.front(), 0, Keep::kFirst, true});
  }

  template <class Scalars>
  void operator()(const Scalars& feature) {
    add(OutputKind::kScalars, scalars_, feature);
  }

  void operator()(const Ragged& ragged) {
    if (ragged.names.empty()) throw std::invalid_argument("a Ragged needs at least one column");
    if (!ragged.own_options.empty() && ragged.own_options.size() != ragged.names.size()) {
      throw std::invalid_argument("a Ragged's own options must be as many as its names");
    }
    std::vector<ListSource> sources;
    for (const std::string& name : ragged.names) {
      const size_t column = columns_.find(name);
      const ValueOptions value = ragged.own_options.empty()
                                     ? ragged.options
                                     : merged(ragged.own_options[sources.size()], ragged.options);
      // A loose column is a list even if each record has one value, but a capacity can only mean
      // one string's bytes.
      const bool is_list = !ragged.capacity || is_flat_list(column, value);
      const ListSource& source = sources.emplace_back(list_source(column, is_list, value));
      if (source.depth != sources.front().depth ||
          source.values.element.result != sources.front().values.element.result) {
        refuse_column(name,
                      concat("to be joined with ", quote(ragged.names.front()), ", it needs as ",
                             "many levels of lists, and the same type or a dtype"));
      }
      if (ragged.capacity) require_flat(name, source, "capacity");
    }
    if (ragged.capacity > kLargestCapacity) refuse_column(ragged.names[0], "capacity is too large");
    add_ragged(std::move(sources), ragged.capacity);
  }

  void operator()(const Padded& padded) {
    if (padded.length < 1 || padded.length > kLongestPadding) {
      refuse_column(padded.name, concat("length must be from 1 to ", kLongestPadding));
    }
    const size_t column = columns_.find(padded.name);
    const ListSource source =
        list_source(column, is_flat_list(column, padded.options), padded.options);
    require_flat(padded.name, source, "Padded");
    Element constant;
    constant.result = source.values.element.result;
    constant.has_fill = true;
    constant.fill = to_number(padded.value);
    FaultKind fault = FaultKind::kNone;
    const uint64_t padding = evaluate(constant, 0, true, false, fault);
    if (fault != FaultKind::kNone) {
      refuse_column(padded.name, concat("value does not fit ", name_of(constant.result)));
    }
    add(OutputKind::kPadded, program_.padded,
        {source, padded.length, padding, padded.keep, padded.exact});
  }

  void operator()(const Image& image) {
    // Hugging Face's images are structs of `bytes` and `path`.
    const bool is_struct = !columns_.has(image.name) && columns_.has(image.name + ".bytes");
    const size_t column = columns_.find(is_struct ? image.name + ".bytes" : image.name);
    const ColumnType& type = columns_[column];
    if (!type.is_string || (!type.lists.empty() && !type.is_loose)) {
      refuse_column(image.name, concat("an Image needs encoded bytes, not ", type.describe()));
    }
    add(OutputKind::kImage, program_.images, ImagePlan(image, slot_for(column, false), options_));
  }

  void finish() {
    program_.scalars = compile(scalars_, columns_, options_);
    for (const SourceColumn& source : program_.scalars.sources) {
      if (!source.column) continue;
      const bool is_list = source.view == View::kPresence ||
                           (source.view == View::kLength && is_flat_list(*source.column, {}));
      program_.scalar_slots.push_back(slot_for(*source.column, is_list, source.reading));
    }
  }

 private:
  template <class Plan>
  void add(OutputKind kind, std::vector<Plan>& plans, const std::type_identity_t<Plan>& plan) {
    program_.outputs.push_back({kind, static_cast<uint32_t>(plans.size())});
    plans.push_back(plan);
  }

  void add_ragged(std::vector<ListSource> sources, std::optional<uint64_t> capacity) {
    const DType dtype = sources.front().values.element.result;
    // Until their batch is laid out, ids that only need widening are kept narrow.
    for (ListSource& source : sources) {
      Element& element = source.values.element;
      if (element.shortcut != Shortcut::kInt32ToInt64 ||
          (element.has_fill && !fits(element.fill, DType::kInt32)))
        continue;
      element.shortcut = Shortcut::kCopy;
      element.result = DType::kInt32;
    }
    add(OutputKind::kRagged, program_.ragged,
        {std::move(sources), capacity, dtype, deliverable(DType::kInt64, options_)});
  }

  /// For a feature that wants one level: whether that is a list, rather than a string's bytes.
  bool is_flat_list(size_t column, const ValueOptions& value) const {
    const ColumnType& type = columns_[column];
    return !type.is_string || !type.lists.empty() || value.buckets || value.vocabulary;
  }

  ListSource list_source(size_t column, bool is_list, const ValueOptions& value) {
    const uint32_t slot = slot_for(column, is_list, reading_for(columns_[column], value));
    const Slot& read = program_.slots[slot];
    const ValuePlan values = plan_values(read.type, value, options_);
    const uint32_t depth = read.depth() - (read.type.is_string && values.ids ? 1 : 0);
    return {slot, std::max(depth, 1U), depth == 0, values};
  }

  static void require_flat(const std::string& name, const ListSource& source, const char* what) {
    if (source.depth > 1)
      refuse_column(name, concat(what, " cannot take lists of lists or strings"));
  }

  /// `is_list` matters only to a loose column.
  uint32_t slot_for(size_t column, bool is_list, Reading reading = Reading::kOwn) {
    ColumnType type = columns_[column].read_as(reading);
    if (type.is_loose) type.lists.resize(is_list ? 1 : 0);
    const auto [slot, is_new] =
        slots_.try_emplace({column, type.lists.size(), reading}, program_.slots.size());
    if (is_new) program_.slots.push_back({column, std::move(type)});
    return slot->second;
  }

  RecordProgram& program_;
  const ColumnNames& columns_;
  const ProgramOptions& options_;
  std::map<std::tuple<size_t, size_t, Reading>, uint32_t> slots_;
  std::vector<Feature> scalars_;
};

}  // namespace

RecordProgram::RecordProgram(const std::vector<Feature>& features, const ColumnNames& columns,
                             const ProgramOptions& options) {
  Compiler compiler(*this, columns, options);
  for (const Feature& feature : features) std::visit(compiler, feature);
  compiler.finish();
}

}  // namespace stoker
