// A TFRecord file, plain or compressed.
#include "formats/tfrecord/record_stream.h"
#include "formats/tfrecord/scan.h"
#include "stoker/error.h"
#include "support.h"

using namespace stoker;
using namespace stoker::testing;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Buffer bytes(data, data + size);
  mend_checksums(bytes);
  const File file(write_scratch("file", bytes));
  const CancelFlag never = false;
  tfrecord::Scan scan;
  try {
    scan = tfrecord::scan(file, never);
  } catch (const DataError&) {
    return 0;
  }
  tfrecord::RecordStream stream(never);
  stream.open(file, scan.index.packing());
  uint64_t records = 0;
  for (; const std::optional<uint64_t> length = stream.next(); ++records) {
    require(*length <= scan.index.largest(), "the scan knows the largest record");
    stream.read(Buffer(*length).data());
  }
  require(records == scan.index.records(), "the scan counts the records");
  return 0;
}
