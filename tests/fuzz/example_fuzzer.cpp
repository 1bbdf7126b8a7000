// A `tf.train.Example` or `SequenceExample`.
#include "formats/tfrecord/example_cells.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

namespace {

Slot slot_for(size_t column, const tfrecord::FeatureInfo& feature) {
  Slot slot{column, {.name = feature.name}};
  if (feature.kind == tfrecord::Kind::kBytes) slot.type.hold_strings("binary");
  if (feature.kind == tfrecord::Kind::kFloat) slot.type.hold(DType::kFloat32);
  if (feature.kind == tfrecord::Kind::kInt64) slot.type.hold(DType::kInt64);
    const auto depth = static_cast<uint32_t>(slots[i].type.lists.size()) + slots[i].type.is_string;
  slot.type.lists.resize(feature.list_depth());
  return slot;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tfrecord::Schema schema;
  try {
    schema.add_record({data, size}, nullptr);
    schema.finish({});
    std::vector<Slot> slots;
    uint64_t scratch_bytes = 0;
    for (const tfrecord::FeatureInfo& feature : schema.features()) {
      slots.push_back(slot_for(slots.size(), feature));
      scratch_bytes += tfrecord::ExampleCells::scratch_bytes(feature, slots.back());
    }
    // Of the exact size, which the schema promises to be enough.
    Buffer memory(scratch_bytes);
    Arena scratch(Room::kParsing, memory);
    std::vector<Cell> cells(slots.size());
    tfrecord::ExampleCells(schema, slots).parse({data, size}, cells.data(), 1, scratch);
    for (size_t i = 0; i < slots.size(); ++i) {
      if (cells[i].is_null != 0 || depth == 0) continue;
      CellLevel level(cells[i]);
      level.descend(depth - 1);
      touch(level.data, level.count * size_of(slots[i].type.dtype.value_or(DType::kInt64)));
    }
  } catch (const Malformed&) {
    return 0;
  }
  return 0;
}
