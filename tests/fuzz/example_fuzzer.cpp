// A `tf.train.Example` or `SequenceExample`.
#include "formats/tfrecord/example_cells.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

namespace {

ParsedColumn parsed_column_for(size_t column, const tfrecord::FeatureInfo& feature) {
  ParsedColumn parsed{column, {.name = feature.name}};
  if (feature.kind == tfrecord::Kind::kBytes) parsed.type.hold_strings("binary");
  if (feature.kind == tfrecord::Kind::kFloat) parsed.type.hold(DType::kFloat32);
  if (feature.kind == tfrecord::Kind::kInt64) parsed.type.hold(DType::kInt64);
  parsed.type.lists.resize(feature.list_depth());
  return parsed;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tfrecord::Schema schema;
  try {
    schema.add_record({data, size}, nullptr);
    schema.finish({});
    std::vector<ParsedColumn> parsed_columns;
    uint64_t scratch_bytes = 0;
    for (const tfrecord::FeatureInfo& feature : schema.features()) {
      parsed_columns.push_back(parsed_column_for(parsed_columns.size(), feature));
      scratch_bytes += tfrecord::ExampleCells::scratch_bytes(feature, parsed_columns.back());
    }
    // Of the exact size, which the schema promises to be enough.
    Buffer memory(scratch_bytes);
    Arena scratch(CapacityKind::kParsing, memory);
    std::vector<Cell> cells(parsed_columns.size());
    tfrecord::ExampleCells(schema, parsed_columns).parse({data, size}, cells.data(), 1, scratch);
    for (size_t i = 0; i < parsed_columns.size(); ++i) {
      const ColumnType& type = parsed_columns[i].type;
      const auto depth = static_cast<uint32_t>(type.lists.size()) + (type.is_string ? 1 : 0);
      if (cells[i].is_null != 0 || depth == 0) continue;
      CellLevel level(cells[i]);
      level.descend(depth - 1);
      touch(level.data, level.count * size_of(type.dtype.value_or(DType::kInt64)));
    }
  } catch (const Malformed&) {
    return 0;
  }
  return 0;
}
