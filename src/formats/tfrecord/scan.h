#pragma once

#include "base/cancellation.h"
#include "formats/tfrecord/record_index.h"
#include "formats/tfrecord/schema.h"

namespace stoker::tfrecord {

struct Scan {
  RecordIndex index;
  Schema schema;
  /// The DALI index that the offsets came from, if any.
  std::string index_path;
  /// Why the one beside the file was ignored, if it was.
  std::string warning;
};

/// Finds a file's records and features, without reading large values. It looks into every record,
/// except in a remote file with a DALI index, where that would fetch the whole file. Throws
/// `DataError`.
Scan scan(const File& file, const CancelFlag& cancelled);

}  // namespace stoker::tfrecord
