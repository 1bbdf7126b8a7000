// A Parquet footer, which is put after some pages of zeros.
#include "formats/parquet/footer.h"
#include "formats/parquet/statistics.h"
#include "stoker/error.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kDataEnd = 16 * kKiB;
  Buffer file(kDataEnd + size + 8);
  std::memcpy(file.data(), "PAR1", 4);
  std::copy_n(data, size, &file[kDataEnd]);
  store(&file[kDataEnd + size], static_cast<uint32_t>(size));
  std::memcpy(&file[file.size() - 4], "PAR1", 4);
  try {
    const File opened(write_scratch("file", file));
    const parquet::Footer footer = parquet::read_footer(opened);
    if (!footer.leaves().empty()) parquet::read_statistics(opened, footer.leaves(), {0});
    for (const parquet::Leaf& leaf : footer.leaves()) {
      require(leaf.type.lists.size() == leaf.item_levels.size(), "each list has a level");
    }
    for (const parquet::RowGroup& group : footer.groups) {
      require(group.chunks.size() == footer.leaves().size(), "each column has a chunk");
      for (const parquet::Chunk& chunk : group.chunks) {
        require(chunk.begin <= chunk.end && chunk.end <= kDataEnd, "chunks lie in the file");
      }
    }
  } catch (const DataError&) {
    return 0;
  }
  return 0;
}
