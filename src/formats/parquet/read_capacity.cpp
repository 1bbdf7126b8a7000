#include "formats/parquet/read_capacity.h"

#include <bit>

#include "base/ranges.h"
#include "base/text.h"
#include "formats/cell.h"
#include "formats/parquet/column_cursor.h"

namespace stoker::parquet {
namespace {

uint64_t buffer_for(uint64_t size) {
  return HostBuffer::cost(std::min(size, PageBytes::kBufferBytes));
}

/// What a `PageBytes` takes to read `stream`.
uint64_t reader_for(const File& file, const Stream& stream) {
  if (PageBytes::fits_whole(stream)) return HostBuffer::cost(stream.size);
  std::array<uint8_t, 8> head{};
  file.read(stream.offset, std::span(head).first(std::min(head.size(), stream.stored)));
  return buffer_for(stream.size) + decompressor_bytes(stream.codec, head, stream.size, true);
}

/// The reader of a page's levels, of which none is above `highest`.
uint64_t levels_for(const PageHeader& page, const Stream& apart, uint64_t highest,
                    uint64_t reader) {
  // Short runs can take twice the bytes of packed bits.
  const uint64_t bytes = highest > 0 ? 2 * (page.values * std::bit_width(highest) / 8) + 8 : 0;
  if (page.kind == PageKind::kDataV2) return buffer_for(std::max(bytes, apart.size));
  if (PageBytes::fits_whole(page.content)) return 0;
  return bytes > kSliceBytes ? reader : buffer_for(bytes);
}

/// The larger readers that a data page needs beside its content's.
uint64_t sections_for(const PageHeader& page, const Leaf& leaf, const Chunk& chunk,
                      uint64_t reader) {
  const bool has_lists = !leaf.item_levels.empty();
  const bool has_levels = chunk.may_have_nulls || has_lists;
  uint64_t bytes = levels_for(page, page.levels, has_levels ? leaf.defined_level : 0, reader);
  if (has_lists) bytes += levels_for(page, page.repetitions, leaf.item_levels.size(), reader);
  uint64_t streams = is_delta_of_strings(page.encoding) ? 1 : 0;
  if (page.encoding == Encoding::kDeltaByteArray) {
    ++streams;
    bytes += 4 * HostBuffer::cost(page.content.size / std::max<uint64_t>(page.values, 1) + kKiB);
  } else if (page.encoding == Encoding::kByteStreamSplit) {
    const uint32_t size = leaf.type.is_string ? leaf.fixed_length : leaf.format.file_size;
    streams = std::clamp<uint32_t>(size, 1, kMostPlanes) - 1;
    if (leaf.type.is_string) bytes += 2 * HostBuffer::cost(2 * kMostPlanes);
  }
  return bytes + (PageBytes::fits_whole(page.content) ? 0 : streams * reader);
}

/// Refuses a page whose header shows too long a string, before memory is planned for it.
void check_mean_size(const PageHeader& page) {
  constexpr uint64_t kLengthsAndLevels = kKiB;
  if (page.content.size >
      std::max<uint64_t>(page.values, 1) * (kLargestRecord + kLengthsAndLevels)) {
    throw Malformed(concat("a value is above the limit of ", format_bytes(kLargestRecord)));
  }
}

/// Most writers end pages at a number of rows, which `page` shares with the one before it. Pages of
/// numbers or of a dictionary's ids then grow only where they fall back to plain values.
bool is_like_the_rest(const PageHeader& page, const Leaf& leaf, uint64_t entries_left,
                      uint64_t bytes_left) {
  const bool is_fixed = !leaf.type.is_string && leaf.physical != Physical::kByteArray;
  if (!leaf.item_levels.empty() || page.values == 0) return false;
  if (!is_fixed && !is_dictionary(page.encoding)) return false;
  const uint64_t plain_bytes = page.values * (uint64_t{leaf.format.file_size} + 1);
  if (is_fixed && plain_bytes <= PageBytes::kBufferBytes && PageBytes::fits_whole(page.content))
    return true;
  const uint64_t size = page.content.size + (page.content.offset - page.body_begin);
  constexpr uint64_t kHeaderBytes = 128;
  return bytes_left <= proportion(size + kHeaderBytes, entries_left, page.values) + size;
}

/// What is kept of a page. Later ones have wider indices, or plain values, which show in the
/// chunk's mean.
std::optional<WholePage> likely_largest(const PageHeader& first, const Leaf& leaf,
                                        const Chunk& chunk, ColumnUse use) {
  constexpr uint64_t kHeaderBytes = 256;
  std::optional<WholePage> page = as_whole_page(first, leaf);
  if (!page || (page->has_strings && use.keeps_strings)) return std::nullopt;
  const uint64_t value_bytes = leaf.type.is_string ? use.value_bytes : leaf.format.file_size;
  const uint64_t plain = page->rows * value_bytes + page->rows / 4;
  const uint64_t own =
      page->has_strings ? plain : std::max(page->stored_bytes, page->content_bytes);
  const uint64_t later =
      page->rows == chunk.entries
          ? own / 32 * 33
          : std::min(proportion(chunk.decompressed_bytes / 4 * 5, page->rows, chunk.entries),
                     plain);
  page->stored_bytes = page->content_bytes = static_cast<uint32_t>(
      std::min<uint64_t>(std::max(own, later) + kHeaderBytes, WholePage::kMostBytes));
  page->value_bytes = 0;
  page->has_strings = false;
  return page;
}

PageKinds kind_of(const PageHeader& page, const Leaf& leaf) {
  const bool has_blocks = page.content.codec == Codec::kSnappy && has_plain_words(leaf) &&
                          !PageBytes::fits_whole(page.content);
  if (page.kind == PageKind::kDictionary) {
    const std::optional<WholePage> whole = as_whole_page(page, leaf);
    return {.whole_dictionary = whole && whole->is_small(),
            .dictionary_in_blocks = has_blocks,
            .dictionary_entries = page.values};
  }
  if (!page.holds_rows() || page.content.size == 0) return {};
  const bool is_whole = as_whole_page(page, leaf).has_value();
  if (is_dictionary(page.encoding)) return {.whole_indices = is_whole, .other_indices = !is_whole};
  return {.whole_values = is_whole,
          .values_in_blocks = has_blocks && page.encoding == Encoding::kPlain,
          .other_values = !is_whole};
}

/// What a cursor needs whatever its pages.
uint64_t fixed_bytes(const Leaf& leaf) {
  return (leaf.item_levels.empty() ? 0 : HostBuffer::cost(Repetitions::kAhead) + kKiB) +
         (leaf.type.is_string ? sizeof(StringDecoder) : 0);
}

}  // namespace

bool can_stream(const PageHeader& page, const Leaf& leaf, ColumnUse use) {
  return use.keeps_strings && leaf.type.is_string && leaf.item_levels.empty() &&
         page.content.size > 2 * kMiB && page.content.size / kKiB > page.values;
}

uint64_t dictionary_bytes(const PageHeader& page, const Leaf& leaf, ColumnUse use) {
  uint64_t least_bits = leaf.physical == Physical::kBoolean ? 1 : 8 * leaf.format.file_size;
  if (leaf.physical == Physical::kByteArray) least_bits = 32;
  if (leaf.fixed_length > 0) least_bits = 8 * uint64_t{leaf.fixed_length};
  if (page.values > page.content.size * 8 / least_bits) {
    throw Malformed("the dictionary is too short for its entries");
  }
  if (!use.keeps_strings) return page.values * use.value_bytes;
  // Where each string ends takes the place of its length, if it has one.
  return page.content.size + 4 + (leaf.fixed_length > 0 ? 4 * page.values : 0);
}

ReadCapacity capacity_from_footer(const Leaf& leaf, const Chunk& chunk) {
  constexpr uint64_t kFewLevels = 256;
  const uint64_t buffer = buffer_for(chunk.decompressed_bytes);
  return {.pages = buffer + kFewLevels + fixed_bytes(leaf),
          .thread = HostBuffer::cost(PageFetcher::kInputBytes) + buffer +
                    decompressor_bytes(chunk.codec, {}, PageBytes::kBufferBytes, false) +
                    (chunk.codec == Codec::kBrotli ? PageBytes::kBufferBytes : 0)};
}

ChunkSample sample_pages(const File& file, const Leaf& leaf, const Chunk& chunk, ColumnUse use,
                         uint32_t pages, bool extrapolates) {
  const ReadCapacity least = capacity_from_footer(leaf, chunk);
  ChunkSample sample{least};
  uint64_t content = least.pages - fixed_bytes(leaf);
  uint64_t sections = 0;
  uint64_t streamed = 0;
  uint64_t offset = chunk.begin;
  uint64_t bytes_left = chunk.decompressed_bytes;
  uint64_t last_values = 0;
  HeaderGuess guess;
  try {
    for (uint64_t entries = 0, seen = 0; entries < chunk.entries && seen < pages; ++seen) {
      // A dictionary and two pages often tell all, so only a longer walk is worth large requests.
      if (file.remote()) file.announce(offset, seen < 3 ? kKiB : chunk.end - offset);
      const PageHeader page = read_page_header(file, chunk, offset, guess);
      check_mean_size(page);
      sample.pages.add(kind_of(page, leaf));
      bytes_left -= std::min(bytes_left, page.content.offset - offset + page.content.size);
      const uint64_t reader = reader_for(file, page.content);
      // A thread's buffers for input and for dictionaries may both grow to a large page's size.
      if (PageBytes::fits_whole(page.content)) {
        const uint64_t size = std::max(page.content.size, page.content.stored);
        sample.read_capacity.cover(
            {.thread = least.thread + 2 * (HostBuffer::cost(size) - buffer_for(size))});
      }
      if (page.kind == PageKind::kDictionary) {
        const uint64_t extra = reader - buffer_for(page.content.size);
        const uint64_t kept = dictionary_bytes(page, leaf, use);
        if (can_stream(page, leaf, use)) streamed = reader + sizeof(PageReader);
        sample.read_capacity.cover(
            {.dictionary = streamed > 0 ? 0 : kept, .thread = least.thread + extra});
        sample.dictionary_entry_bytes = page.content.size / std::max<uint64_t>(page.values, 1);
      } else if (page.holds_rows()) {
        if (entries == 0) sample.whole_page = likely_largest(page, leaf, chunk, use);
        content = std::max(content, reader);
        sections = std::max(sections, sections_for(page, leaf, chunk, reader));
        entries += page.values;
        if (extrapolates && std::exchange(last_values, page.values) == page.values &&
            entries < chunk.entries &&
            is_like_the_rest(page, leaf, chunk.entries - entries, bytes_left))
          break;
      }
      offset = page.body_end;
    }
  } catch (const Malformed& error) {
    throw_page_error(file, leaf, offset, error);
  }
  sample.read_capacity.pages = content + sections + streamed + fixed_bytes(leaf);
  return sample;
}

}  // namespace stoker::parquet
