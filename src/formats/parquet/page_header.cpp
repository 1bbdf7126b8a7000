#include "formats/parquet/page_header.h"

#include <algorithm>
#include <utility>

#include "base/portable.h"
#include "base/text.h"

// Field numbers are those of parquet.thrift.
namespace stoker::parquet {
namespace {

constexpr uint64_t kLargestHeader = 16 * kMiB;
/// Stored or not. Pages are read in slices, so this is only the most that the format can state.
constexpr uint64_t kLargestPage = INT32_MAX;

uint64_t read_size(ThriftReader& reader) {
  const uint64_t size = reader.count();
  if (size > kLargestPage) {
    throw Malformed(concat("its ", size, " bytes are above the limit of ", kLargestPage));
  }
  return size;
}

PageHeader parse(Bytes bytes, uint64_t offset, const Chunk& chunk) {
  PageHeader page;
  std::optional<PageKind> kind;
  std::optional<PageKind> described_kind;
  uint64_t stored = 0;
  uint64_t size = 0;
  uint64_t definition_bytes = 0;
  uint64_t repetition_bytes = 0;
  bool compressed = true;

  ThriftReader reader(bytes);
  const auto read_details = [&](PageKind of) {
    described_kind = of;
    const bool v2 = of == PageKind::kDataV2;
    reader.fields([&](int64_t id) {
      if (id == 1) page.values = reader.count(INT32_MAX);
      if (id == (v2 ? 4 : 2)) page.encoding = read_encoding(reader);
      if (id == 3 && of == PageKind::kData) page.level_encoding = read_encoding(reader);
      if (id == 4 && of == PageKind::kData) page.repetition_encoding = read_encoding(reader);
      if (id == 3 && v2) page.rows = static_cast<uint64_t>(reader.integer());
      if (id == 5 && v2) definition_bytes = reader.count(INT32_MAX);
      if (id == 6 && v2) repetition_bytes = reader.count(INT32_MAX);
      if (id == 7 && v2) compressed = reader.boolean();
    });
  };
  reader.fields([&](int64_t id) {
    if (id == 1) kind = static_cast<PageKind>(reader.count(3));
    if (id == 2) size = read_size(reader);
    if (id == 3) stored = read_size(reader);
    if (id == 4) page.crc = static_cast<uint32_t>(reader.integer());
    if (id == 5) read_details(PageKind::kData);
    if (id == 6) described_kind = PageKind::kIndex;
    if (id == 7) read_details(PageKind::kDictionary);
    if (id == 8) read_details(PageKind::kDataV2);
  });
  if (!kind || kind != described_kind) throw Malformed("the header is not one of a page");

  page.kind = *kind;
  page.body_begin = offset + reader.position();
  page.body_end = page.body_begin + stored;
  if (page.body_end > chunk.end) throw Malformed("the page runs past the end of its column");
  // The footer's total alone would do, but that some writers get it wrong.
  if (size > std::max(chunk.decompressed_bytes, 64 * stored + kMiB)) {
    throw Malformed("the page claims to be larger than its column");
  }
  const uint64_t level_bytes = repetition_bytes + definition_bytes;
  if (level_bytes > std::min(stored, size)) throw Malformed("the levels are larger than the page");
  page.repetitions = {page.body_begin, repetition_bytes, repetition_bytes};
  page.levels = {page.body_begin + repetition_bytes, definition_bytes, definition_bytes};
  // Arrow before 2.0 marked all pages of version 2 as not compressed.
  compressed |= stored != size;
  page.content = {page.body_begin + level_bytes, stored - level_bytes, size - level_bytes,
                  compressed ? chunk.codec : Codec::kNone};
  if (page.content.codec == Codec::kNone && stored != size) {
    throw Malformed("an uncompressed page states two different sizes");
  }
  if (page.content.size > most_decompressed(page.content.codec, page.content.stored)) {
    throw Malformed("the page claims to hold more than its compressed bytes can");
  }
  return page;
}

}  // namespace

PageHeader read_page_header(const File& file, const Chunk& chunk, uint64_t offset,
                            HeaderGuess& guess) {
  if (offset >= chunk.end) throw Malformed("the column ends before its row group does");
  const uint64_t most = std::min(chunk.end - offset, kLargestHeader);
  // Nothing gives a header's length, and statistics can make it long.
  for (uint64_t length = guess.bytes;; length *= 8) {
    std::vector<uint8_t> read;
    Bytes bytes(guess.kept.data(), std::exchange(guess.kept_bytes, 0));
    if (guess.kept_offset != offset || bytes.size() != std::min(length, most)) {
      read.resize(std::min(length, most));
      file.read(offset, read);
      bytes = read;
    }
    try {
      const PageHeader page = parse(bytes, offset, chunk);
      guess.bytes = std::clamp<uint64_t>((page.body_begin - offset) / 8 * 9 + 8,
                                         HeaderGuess().bytes, 16 * kKiB);
      return page;
    } catch (const Truncated&) {
      if (length < most) continue;
      if (most < kLargestHeader) throw Malformed("the page header is cut off");
      throw Malformed(concat("the page header is above the limit of ", format_bytes(most)));
    }
  }
}

}  // namespace stoker::parquet
