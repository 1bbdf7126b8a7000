#include "formats/parquet/page_claim.h"

#include <optional>

#include "formats/parquet/thrift.h"

// Field numbers are those of parquet.thrift.
namespace stoker::parquet {

bool PageClaim::is_true(Bytes header_bytes) const {
  ThriftReader reader(header_bytes);
  std::optional<uint64_t> values;
  try {
    reader.fields([&](int64_t id) {
      if (id != 5 && id != 8) return;
      reader.fields([&](int64_t inner) {
        if (inner == 1) values = reader.count();
      });
    });
  } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch)
    // The rest of the header is not there.
  }
  return values == rows;
}

}  // namespace stoker::parquet
