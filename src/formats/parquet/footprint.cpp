#include "formats/parquet/footprint.h"

#include <bit>

#include "formats/parquet/column_cursor.h"

namespace stoker::parquet {
namespace {

uint64_t buffer_for(uint64_t size) {
  return HostBuffer::cost(std::min(size, PageBytes::kBufferBytes));
}

/// What a `PageBytes` takes to read `stream`.
uint64_t reader_for(const File& file, const Stream& stream) {
  if (PageBytes::fits_whole(stream)) return buffer_for(stream.size);
  std::array<uint8_t, 8> head{};
  file.read(stream.offset, std::span(head).first(std::min(head.size(), stream.stored)));
  return buffer_for(stream.size) + decompressor_bytes(stream.codec, head, stream.size, true);
}

/// The larger readers that a data page needs beside its content's.
uint64_t sections_for(const PageHeader& page, const Leaf& leaf, const Chunk& chunk,
                      uint64_t reader) {
  const bool whole = PageBytes::fits_whole(page.content);
  uint64_t bytes = 0;
  if (!whole && page.encoding == Encoding::kByteStreamSplit) {
    bytes += (leaf.format.file_size - 1) * reader;
  }
  // Short runs can take twice the room of packed bits.
  const uint64_t packed = page.values * std::bit_width(leaf.defined_level) / 8;
  const uint64_t levels = chunk.may_have_nulls ? 2 * packed + 8 : 0;
  if (page.kind == PageKind::kDataV2) {
    bytes += buffer_for(std::max(levels, page.levels.size));
  } else if (!whole) {
    bytes += levels > kPieceBytes ? reader : buffer_for(levels);
  }
  return bytes;
}

}  // namespace

Footprint footprint_from_footer(const Chunk& chunk) {
  constexpr uint64_t kFewLevels = 256;
  const uint64_t buffer = buffer_for(chunk.decompressed_bytes);
  return {.pages = buffer + kFewLevels,
          .thread = HostBuffer::cost(PageFetcher::kInputBytes) + buffer +
                    decompressor_bytes(chunk.codec, {}, PageBytes::kBufferBytes, false) +
                    (chunk.codec == Codec::kBrotli ? PageBytes::kBufferBytes : 0)};
}

Footprint footprint_from_pages(const File& file, const Leaf& leaf, const Chunk& chunk,
                               uint64_t rows, uint32_t pages) {
  const Footprint least = footprint_from_footer(chunk);
  Footprint footprint = least;
  uint64_t content = least.pages;
  uint64_t sections = 0;
  uint64_t offset = chunk.begin;
  try {
    for (uint64_t row = 0; row < rows && pages > 0; --pages) {
      const PageHeader page = read_page_header(file, chunk, offset);
      const uint64_t reader = reader_for(file, page.content);
      if (page.kind == PageKind::kDictionary) {
        footprint.cover({.dictionary = dictionary_bytes(page, leaf),
                         .thread = least.thread + reader - buffer_for(page.content.size)});
      } else if (page.holds_rows()) {
        content = std::max(content, reader);
        sections = std::max(sections, sections_for(page, leaf, chunk, reader));
        row += page.values;
      }
      offset = page.body_end;
    }
  } catch (const Malformed& error) {
    throw_page_error(file, leaf, offset, error);
  }
  footprint.pages = content + sections;
  return footprint;
}

}  // namespace stoker::parquet
