// A Parquet file, whose columns are read with no loader, and so far more often a second.
#include "checking_sink.h"
#include "formats/parquet/column_cursor.h"
#include "formats/parquet/page_table.h"
#include "page_stages.h"
#include "stoker/error.h"

using namespace stoker;
using namespace stoker::testing;

namespace {

void compare_whole_pages(const parquet::ChunkSource& source) {
  constexpr uint64_t kMostRows = 5000;
  const uint64_t rows = std::min(source.rows.size(), kMostRows);
  if (!is_of_numbers(*source.leaf)) return;
  const std::vector<Range> ranges{{rows / 3, rows / 2}, {rows / 2, rows}, {0, rows}};
  const auto whole = decode_ranges(source, ranges, kMiB).values;
  require(!whole || whole == decode_ranges(source, ranges, std::nullopt).values,
          "whole pages give what the host reads");
}

void read_chunk(const parquet::ChunkSource& source, parquet::PageWorkspace& workspace,
                Ledger& ledger) {
  const ColumnUse use{.keeps_strings = source.leaf->type.is_string};
  parquet::sample_pages(*source.file, *source.leaf, *source.chunk, use, 4, true);
  parquet::walk_pages(*source.file, *source.chunk, *source.leaf);
  compare_whole_pages(source);
  parquet::PageIndex index;
  parquet::ColumnCursor cursor(use, {16 * kMiB, 16 * kMiB}, index, ledger);
  const uint64_t rows = source.rows.size();
  for (const Range range : {Range{rows / 2, rows}, Range{0, rows / 3}, Range{rows / 3, rows}}) {
    CheckingSink sink;
    if (range.size() > 0) cursor.read(source, {range}, workspace, sink);
    require(sink.rows() == range.size(), "the rows that were asked for are given");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr uint64_t kMostEntries = 1 << 20;
  Meters meters;
  StageClock clock;
  const CancelFlag never = false;
  const auto workspace = std::make_unique<parquet::PageWorkspace>(32 * kMiB, meters, clock, never);
  try {
    const File file(write_scratch("file", {data, size}));
    const parquet::Footer footer = parquet::read_footer(file);
    for (const parquet::RowGroup& group : footer.groups) {
      parquet::read_offset_indexes({data + group.offset_indexes.begin, group.offset_indexes.size()},
                                   group.chunks, group.rows);
      for (size_t i = 0; i < footer.leaves().size(); ++i) {
        if (!footer.leaves()[i].type.dtype || group.chunks[i].entries > kMostEntries) continue;
        read_chunk({&file,
                    &footer.leaves()[i],
                    &group.chunks[i],
                    {0, group.rows},
                    {},
                    {group.offset_indexes, &group.chunks, &footer.leaves()}},
                   *workspace, meters.host);
      }
    }
  } catch (const DataError&) {
  } catch (const ReplanRequest&) {
  } catch (const SeenEnough&) {
  }
  return 0;
}
