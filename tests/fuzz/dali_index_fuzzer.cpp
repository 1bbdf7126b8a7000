// A DALI index, which is put beside a file of three records that are a single unknown field.
#include "formats/tfrecord/scan.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

namespace {

constexpr uint64_t kRecordBytes = 5000;

Buffer three_records() {
  constexpr uint64_t kData = kRecordBytes - tfrecord::kFramingBytes;
  constexpr std::array<uint8_t, 3> kField = {3 << 3 | 2, (kData - 3) % 128 + 128,
                                             (kData - 3) / 128};
  Buffer file(3 * kRecordBytes);
  for (size_t at = 0; at < file.size(); at += kRecordBytes) {
    store(&file[at], kData);
    store(&file[at + tfrecord::kHeaderBytes], kField);
  }
  mend_record_checksums(file);
  return file;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const File file(write_scratch("records", three_records()));
  write_scratch("records.idx", {data, size});
  const CancelFlag never = false;
  const tfrecord::Scan scan = tfrecord::scan(file, never);
  require(scan.index.records() == 3 && scan.index.bytes() == 3 * kRecordBytes,
          "the records are found, whatever the index says");
  require(scan.index_path.empty() != scan.warning.empty(), "an index is used or warned of");
  return 0;
}
