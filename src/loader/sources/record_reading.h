#pragma once

#include "dataset/records/record_catalog.h"
#include "loader/sources/source.h"

namespace stoker {

/// A record in a window on the host. Its size comes first, in 32 bits.
struct RecordHandle {
  static constexpr uint64_t kPrefixBytes = sizeof(uint32_t);

  const uint8_t* record;
  /// In its file.
  uint64_t offset;
};

/// What a thread takes to parse so many rows at a time.
uint64_t parsing_bytes(const Program& program, uint64_t rows, const Capacities& capacities);

/// Keeps records in windows on the host as they are stored, or reads them one by one. As they are
/// taken, each thread parses them into a small window of its own on the device. Each input that has
/// a column has a `ParsedColumn`.
std::unique_ptr<OpenSource> read_records(const RecordCatalog& catalog, const Program& program,
                                         const std::vector<ParsedColumn>& parsed_columns,
                                         const OpenSource::Setup& setup);

}  // namespace stoker
