#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "formats/parquet/footer.h"
#include "formats/parquet/thrift.h"

namespace stoker::parquet {

enum class Encoding : uint8_t {
  kPlain = 0,
  kPlainDictionary = 2,
  kRle = 3,
  kDeltaBinaryPacked = 5,
  kDeltaLengthByteArray = 6,
  kDeltaByteArray = 7,
  kRleDictionary = 8,
  kByteStreamSplit = 9,
};

inline Encoding read_encoding(ThriftReader& reader) {
  return static_cast<Encoding>(reader.count(UINT8_MAX));
}

inline bool is_dictionary(Encoding encoding) {
  return encoding == Encoding::kPlainDictionary || encoding == Encoding::kRleDictionary;
}

inline bool is_delta_of_strings(Encoding encoding) {
  return encoding == Encoding::kDeltaLengthByteArray || encoding == Encoding::kDeltaByteArray;
}

/// The longest values that can be read as BYTE_STREAM_SPLIT.
constexpr uint32_t kMostPlanes = 256;

enum class PageKind : uint8_t { kData, kIndex, kDictionary, kDataV2 };

/// A compressed stream in a file: `stored` bytes at `offset`, which hold `size`.
struct Stream {
  uint64_t offset = 0;
  uint64_t stored = 0;
  uint64_t size = 0;
  Codec codec = Codec::kNone;
};

struct PageHeader {
  PageKind kind = PageKind::kIndex;
  Encoding encoding = Encoding::kPlain;
  Encoding level_encoding = Encoding::kRle;
  Encoding repetition_encoding = Encoding::kRle;
  /// Entries, of the column or of a dictionary.
  uint64_t values = 0;
  /// What a header of version 2 states, which not every writer got right; otherwise 0.
  uint64_t rows = 0;
  std::optional<uint32_t> crc;
  /// All of the page after its header.
  uint64_t body_begin = 0;
  uint64_t body_end = 0;
  /// Version 2 stores the levels here, uncompressed. Version 1 has them in `content`.
  Stream repetitions;
  Stream levels;
  Stream content;

  bool holds_rows() const { return kind == PageKind::kData || kind == PageKind::kDataV2; }
};

/// A column's headers are much alike, so each read asks for a little more than the last one took.
struct HeaderGuess {
  static constexpr uint64_t kMostKept = 128;

  /// For bytes that came with the page before, and so need no read of their own.
  void keep(uint64_t offset, Bytes read) {
    kept_offset = offset;
    kept_bytes = read.size();
    std::ranges::copy(read, kept.begin());
  }

  uint64_t bytes = 64;
  uint64_t kept_offset = 0;
  uint64_t kept_bytes = 0;
  std::array<uint8_t, kMostKept> kept{};
};

/// Reads the header at `offset`, and checks that the page lies inside `chunk`.
PageHeader read_page_header(const File& file, const Chunk& chunk, uint64_t offset,
                            HeaderGuess& guess);

}  // namespace stoker::parquet
