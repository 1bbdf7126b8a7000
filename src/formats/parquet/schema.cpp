#include "formats/parquet/schema.h"

#include <cmath>

#include "base/text.h"
#include "formats/parquet/schema_element.h"

namespace stoker::parquet {
namespace {

constexpr int kDeepestSchema = 100;
constexpr uint64_t kWidestDecimal = 32;
constexpr int64_t kLargestScale = 76;

void load_as(Leaf& leaf, DType dtype, uint64_t file_size,
             Conversion conversion = Conversion::kTruncate) {
  leaf.dtype = dtype;
  leaf.type = name_of(dtype);
  leaf.format = {.file_size = static_cast<uint8_t>(file_size),
                 .size = static_cast<uint8_t>(size_of(dtype)),
                 .conversion = conversion};
}

void describe_integer(Leaf& leaf, const Annotation& annotation, int64_t file_size) {
  const bool annotated = annotation.meaning == Meaning::kInteger;
  const int64_t bits = annotated ? annotation.bits : 8 * file_size;
  if (bits != 8 * file_size && (file_size == 8 || (bits != 8 && bits != 16))) {
    throw Malformed(concat("column '", leaf.name, "' has an impossible width of ", bits, " bits"));
  }
  load_as(leaf, parse_dtype(concat(annotation.is_signed ? "int" : "uint", bits)), file_size);
  if (annotation.meaning == Meaning::kDate) leaf.type = "date";
  if (annotation.meaning == Meaning::kTime) leaf.type = concat("time[", annotation.unit, "]");
  if (annotation.meaning == Meaning::kTimestamp) {
    leaf.type = concat("timestamp[", annotation.unit, "]");
  }
}

void describe_decimal(Leaf& leaf, const SchemaElement& element) {
  const bool fixed = leaf.physical == Physical::kFixedByteArray;
  if (leaf.physical == Physical::kInt32 || leaf.physical == Physical::kInt64) {
    load_as(leaf, DType::kFloat64, leaf.physical == Physical::kInt32 ? 4 : 8,
            Conversion::kIntegerDecimal);
  } else if (fixed && element.length >= 1 && element.length <= kWidestDecimal) {
    load_as(leaf, DType::kFloat64, element.length, Conversion::kBigEndianDecimal);
  }
  const int64_t scale = element.annotation.scale;
  if (scale < 0 || scale > kLargestScale) leaf.dtype.reset();
  leaf.format.scale = static_cast<uint8_t>(scale);
  leaf.format.divisor = std::pow(10.0, static_cast<double>(scale));
  leaf.type = concat("decimal(", element.annotation.precision, ", ", element.annotation.scale, ")");
}

void describe_values(Leaf& leaf, const SchemaElement& element) {
  const Meaning meaning = element.annotation.meaning;
  if (meaning == Meaning::kDecimal) return describe_decimal(leaf, element);
  switch (leaf.physical) {
    case Physical::kBoolean:
      return load_as(leaf, DType::kBool, 1);
    case Physical::kInt32:
      return describe_integer(leaf, element.annotation, 4);
    case Physical::kInt64:
      return describe_integer(leaf, element.annotation, 8);
    case Physical::kInt96:
      load_as(leaf, DType::kInt64, 12, Conversion::kInt96);
      leaf.type = "timestamp[ns]";
      return;
    case Physical::kFloat:
      return load_as(leaf, DType::kFloat32, 4);
    case Physical::kDouble:
      return load_as(leaf, DType::kFloat64, 8);
    case Physical::kByteArray:
      leaf.type = meaning == Meaning::kString ? "string" : "binary";
      return;
    case Physical::kFixedByteArray:
      leaf.type = concat("binary[", element.length, "]");
      if (meaning == Meaning::kFloat16 && element.length == 2) load_as(leaf, DType::kFloat16, 2);
  }
}

class Flattener {
 public:
  explicit Flattener(const std::vector<SchemaElement>& elements) : elements_(elements) {}

  std::vector<Leaf> run() && {
    const SchemaElement& root = take();
    for (uint64_t i = 0; i < root.children; ++i) visit({}, root, true, 1);
    if (next_ != elements_.size()) throw Malformed("the schema has stray elements");
    return std::move(leaves_);
  }

 private:
  const SchemaElement& take() {
    if (next_ == elements_.size()) throw Malformed("the schema lacks elements");
    return elements_[next_++];
  }

  /// Whether a list's repeated group only wraps the item, rather than being it (LogicalTypes.md).
  static bool wraps_item(const SchemaElement& group, const SchemaElement& list) {
    return group.children == 1 && group.name != "array" && group.name != list.name + "_tuple";
  }

  void visit(Leaf leaf, const SchemaElement& parent, bool named, int depth) {
    if (depth > kDeepestSchema) throw Malformed("the schema is nested too deeply");
    const SchemaElement& element = take();
    const bool repeated = element.repetition == Repetition::kRepeated;
    const bool in_list = repeated && parent.annotation.meaning == Meaning::kList;
    const bool in_map = repeated && parent.annotation.meaning == Meaning::kMap;
    if (named && !in_list && !in_map) leaf.name += concat(depth == 1 ? "" : ".", element.name);
    if (element.repetition != Repetition::kRequired) ++leaf.defined_level;
    if (repeated) ++leaf.repeated_level;

    for (uint64_t i = 0; i < element.children; ++i) {
      visit(leaf, element, !(in_list && wraps_item(element, parent)), depth + 1);
    }
    if (element.children > 0 || !element.physical) return;
    leaf.physical = *element.physical;
    describe_values(leaf, element);
    for (int i = 0; i < leaf.repeated_level; ++i) leaf.type = concat("list<", leaf.type, ">");
    if (leaf.repeated_level > 0) leaf.dtype.reset();
    leaves_.push_back(std::move(leaf));
  }

  const std::vector<SchemaElement>& elements_;
  size_t next_ = 0;
  std::vector<Leaf> leaves_;
};

}  // namespace

std::vector<Leaf> read_schema(ThriftReader& reader) {
  std::vector<SchemaElement> elements;
  reader.items([&] { elements.push_back(read_schema_element(reader)); });
  return Flattener(elements).run();
}

}  // namespace stoker::parquet
