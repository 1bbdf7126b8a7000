// A byte each for the column, the encoding and the number of entries, and then a page's body. With
// no offsets around it to keep true, the fuzzer can add and remove bytes.
#include "checking_sink.h"
#include "formats/parquet/page_reader.h"

using namespace stoker;
using namespace stoker::parquet;
using namespace stoker::testing;

namespace {

Leaf numbers(Physical physical, DType dtype, uint8_t file_size) {
  Leaf leaf;
  leaf.type.hold(dtype);
  leaf.defined_level = 1;
  leaf.physical = physical;
  leaf.format = {.file_size = file_size, .size = static_cast<uint8_t>(size_of(dtype))};
  leaf.fixed_length = physical == Physical::kFixedByteArray ? file_size : 0;
  return leaf;
}

Leaf strings(uint32_t fixed_length) {
  Leaf leaf = numbers(fixed_length > 0 ? Physical::kFixedByteArray : Physical::kByteArray,
                      DType::kInt32, 4);
  leaf.type.hold_strings("binary");
  leaf.fixed_length = fixed_length;
  return leaf;
}

Leaf lists_of_lists() {
  Leaf leaf = numbers(Physical::kInt64, DType::kInt64, 8);
  leaf.type.lists = {0, 0};
  leaf.item_levels = {2, 4};
  leaf.defined_level = 5;
  return leaf;
}

void read_page(const PageHeader& page, const Leaf& leaf, const File& file, uint64_t skipped_rows) {
  static const auto scratch = std::make_unique<SliceScratch>();
  Meters meters;
  StageClock clock;
  const CancelFlag never = false;
  MemoryLimit memory_limit(UINT64_MAX, meters.host);
  PageFetcher fetcher(memory_limit, meters, clock, never);
  const ReadContext context{&memory_limit, &fetcher, &file};
  PageReader reader(context);
  reader.open(page, leaf);
  if (skipped_rows > 0) reader.skip(skipped_rows, *scratch);
  for (CheckingSink sink; reader.entries_left() > 0;) {
    uint64_t rows = 17;
    const LevelsAndValues data = reader.take(rows, *scratch);
    require(data.slice.rows > 0, "the reader moves on");
    sink.check(data);
  }
  require(meters.host.peak() < kMiB, "a small page takes little memory");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::array leaves = {numbers(Physical::kInt32, DType::kInt32, 4),
                                    numbers(Physical::kBoolean, DType::kBool, 1),
                                    strings(0),
                                    strings(9),
                                    numbers(Physical::kFixedByteArray, DType::kFloat64, 9),
                                    lists_of_lists(),
                                    numbers(Physical::kByteArray, DType::kFloat64, 32)};
  if (size < 3 || data[2] == 0) return 0;
  const File file(write_scratch("page", {data + 3, size - 3}));
  PageHeader page;
  page.kind = PageKind::kData;
  page.encoding = static_cast<Encoding>(data[1] % 10);
  page.values = data[2];
  page.content = {0, size - 3, size - 3};
  try {
    for (const uint64_t skipped_rows : {0, 9}) {
      read_page(page, leaves[data[0] % leaves.size()], file, skipped_rows);
    }
  } catch (const Malformed&) {
  } catch (const SeenEnough&) {
  }
  return 0;
}
