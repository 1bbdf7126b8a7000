#pragma once

#include <map>
#include <vector>

#include "formats/cell.h"
#include "formats/tar/grouping.h"
#include "formats/tar/names.h"
#include "io/byte_stream.h"
#include "stoker/dataset.h"

// WebDataset's convention: neighbouring members whose names differ only in their extension, which
// starts at the first dot, make a sample.
namespace stoker::tar {

constexpr size_t kMostExtensions = 1 << 16;

/// How a file holds an archive, going by its first bytes; nothing if it does not.
std::optional<Packing> detect(const File& file);

struct ExtensionInfo {
  uint64_t bytes = 0;
  uint64_t largest = 0;
  bool has_images = false;
};

struct Scan {
  Packing packing = Packing::kPlain;
  /// Each sample's bytes, headers included, in the decompressed file.
  std::vector<Range> samples;
  std::map<std::string, ExtensionInfo, std::less<>> extensions;
  Grouping grouping;
  /// Members that have an extension, but are no data.
  uint64_t side_files = 0;
};

/// Reads every header, and the first bytes of every member; again, if the data lies in a hidden
/// folder. Throws `DataError`.
Scan scan(const File& file, const CancelFlag& cancelled);

/// Writes a cell for each parsed column, which is named as an extension, `stride` apart. They point
/// into `sample`. Throws `BadCell`, or any other `Malformed` for the sample as a whole.
void parse_sample(Bytes sample, std::span<const ParsedColumn> parsed_columns, Cell* cells,
                  uint64_t stride);

}  // namespace stoker::tar
