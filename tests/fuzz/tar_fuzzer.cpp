// A tar shard, plain or compressed.
#include "formats/tar/samples.h"
#include "stoker/error.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Buffer bytes(data, data + size);
  mend_tar_checksums(bytes);
  const CancelFlag never = false;
  tar::Scan scan;
  try {
    scan = tar::scan(File(write_scratch("file", bytes)), never);
  } catch (const DataError&) {
    return 0;
  }
  if (scan.packing == Packing::kCompressed) return 0;

  std::vector<ParsedColumn> parsed_columns;
  for (const auto& [extension, info] : scan.extensions) {
    parsed_columns.push_back({parsed_columns.size(), {.name = extension}});
    if (!tar::is_class(extension)) parsed_columns.back().type.hold_strings("binary");
  }
  std::vector<Cell> cells(parsed_columns.size());
  for (const Range& range : scan.samples) {
    require(range.begin < range.end && range.end <= size, "samples lie in the file");
    const Buffer sample(bytes.data() + range.begin, bytes.data() + range.end);
    try {
      tar::parse_sample(sample, parsed_columns, cells.data(), 1);
    } catch (const BadCell&) {
      continue;
    }
    for (size_t i = 0; i < parsed_columns.size(); ++i) {
      if (parsed_columns[i].type.is_string) touch(cells[i].data, cells[i].count);
    }
  }
  return 0;
}
