#pragma once

#include <memory>
#include <string>
#include <vector>

#include "formats/parquet/column_cursor.h"
#include "kernels/deflate/gzip.h"
#include "kernels/pages/page_indexer.h"
#include "kernels/pages/zstd_page.h"
#include "loader/feeders/slice_decoder.h"
#include "stoker/error.h"
#include "zstd_stages.h"

// The bodies of the kernels that take whole pages, run on the host. Each buffer has just the size
// that it is promised, so that a sanitizer sees any stray.
namespace stoker::testing {

using PageBuffer = std::vector<uint8_t>;

inline std::optional<std::string> inflate(const PageBuffer& stored, uint32_t begin, uint32_t end,
                                          size_t size) {
  PageBuffer input(pages::IndexedPage::padded(end), 0xf6);
  std::copy_n(stored.begin(), end, input.begin());
  PageBuffer output(size);
  if (!pages::inflate_snappy(input.data(), begin, end, output.data(), static_cast<uint32_t>(size),
                             *std::make_unique<pages::SnappyMemory>()))
    return std::nullopt;
  return std::string(output.begin(), output.end());
}

inline std::optional<std::string> inflate(const std::string& stored, size_t size) {
  const PageBuffer input(stored.begin(), stored.end());
  SnappyStart start{};
  try {
    start = read_snappy_start(input, size);
  } catch (const Malformed&) {
    return std::nullopt;
  }
  if (start.is_one_literal) return stored.substr(start.offset);
  return inflate(input, start.offset, static_cast<uint32_t>(stored.size()), size);
}

/// Returns whether the parts alone made the page.
inline bool inflate_parts(const WholePage& page, const uint8_t* stored, uint8_t* content,
                          uint8_t* scratch) {
  AtomicWord finished = 0;
  bool is_whole = false;
  const auto memory = std::make_unique<pages::SnappyMemory>();
  const pages::SnappyParts parts(page, stored, scratch, finished);
  for (uint32_t i = pages::SnappyParts::segments(page); i-- > 0;) parts.measure(i, memory->chain);
  for (uint32_t i = pages::SnappyParts::parts(page); i-- > 0;)
    parts.write(i, content, *memory, is_whole);
  return is_whole;
}

/// If a Deflate stream is accepted: its bytes, and a gzip member that should hold the same.
inline std::optional<std::pair<std::string, std::string>> inflate_raw(const std::string& stream,
                                                                      uint32_t size) {
  const auto end = static_cast<uint32_t>(stream.size());
  PageBuffer input(pages::IndexedPage::padded(end), 0xf6);
  std::ranges::copy(stream, input.begin());
  PageBuffer output(size);
  const auto memory = std::make_unique<deflate::Inflater::Memory>();
  if (!deflate::Inflater(input.data(), 0, end, output.data(), size, *memory).run())
    return std::nullopt;
  const std::array trailer{deflate::crc32_of(output.data(), size, memory->writer.chain.spare),
                           size};
  return {{std::string(output.begin(), output.end()),
           std::string("\x1f\x8b\x08\0\0\0\0\0\0\3", 10) + stream +
               std::string(reinterpret_cast<const char*>(trailer.data()), sizeof trailer)}};
}

/// The member's header must be of ten bytes.
inline std::optional<std::string> inflate_gzip(const std::string& member, size_t size) {
  const auto end = static_cast<uint32_t>(member.size());
  PageBuffer input(pages::IndexedPage::padded(end), 0xf6);
  std::ranges::copy(member, input.begin());
  PageBuffer output(size);
  if (!deflate::inflate_gzip(input.data(), std::min(end, 10U), end, output.data(),
                             static_cast<uint32_t>(size),
                             *std::make_unique<deflate::Inflater::Memory>()))
    return std::nullopt;
  return std::string(output.begin(), output.end());
}

/// Decodes a column of numbers, from whole pages and blocks if it has memory to keep a page.
class DecodingSink final : public LevelsSink, public PageSink {
 public:
  using Values = std::vector<std::optional<uint64_t>>;

  DecodingSink(MemoryLimit& memory_limit, std::optional<uint32_t> page_capacity)
      : decoder_(memory_limit), page_capacity_(page_capacity) {}

  void add_rows(const LevelsAndValues& given) override {
    const LevelsAndValues data = with_bytes(given);
    const PageSlice& slice = data.slice;
    const uint8_t* next = decoder_.numbers(data, data.stored->type, dictionary_.data());
    const uint8_t* const levels = decoder_.levels(slice);
    for (uint32_t row = 0; row < slice.rows; ++row) {
      values.emplace_back();
      if (levels[row] == slice.defined_level)
        values.back() =
            load_sized(std::exchange(next, next + slice.format.size), slice.format.size);
    }
  }

  void add_dictionary(const LevelsAndValues& given, uint32_t first_entry) override {
    const LevelsAndValues data = with_bytes(given);
    const size_t size = data.slice.format.size;
    dictionary_.resize((first_entry + data.slice.rows) * size + HostBuffer::kPadding);
    decoder_.decode(data, data.stored->type, nullptr, &dictionary_[first_entry * size]);
  }

  PageSink* pages() override { return page_capacity_ ? this : nullptr; }
  BlockUse block_use() const override { return page_capacity_ ? BlockUse::kAll : BlockUse::kNone; }
  std::optional<PageSlice> map_unread(const LevelsAndValues& data) override { return data.slice; }

  bool can_take(const WholePage& page) const override {
    return page.content_bytes <= page_capacity_;
  }
  bool can_keep(const WholePage& page) const override {
    return pages::IndexedPage::kept_bytes(page) <= page_capacity_;
  }

  uint8_t* memory_for(const WholePage& page, PageRows::Origin /*origin*/) override {
    ++whole_pages;
    stored_.assign(page.stored_bytes + kPageSlack, 0xf6);
    return stored_.data();
  }

  void add_page_rows(const PageRows& rows) override {
    using pages::IndexedPage;
    if (rows.origin == PageRows::Origin::kKept)
      return decode(IndexedPage::kept(rows.page, page_memory_.data()), rows);
    stored_.resize(IndexedPage::padded(rows.page.stored_bytes));
    PageBuffer stored = stored_;
    PageBuffer work(IndexedPage::work_bytes(rows.page), 0xf6);
    decompress(rows.page, stored.data(), work.data());
    pages::PageIndexer(rows.page, stored.data(), work.data(), *memory_).run({});
    const IndexedPage page = IndexedPage::uploaded(rows.page, stored.data(), work.data());
    decode(page, rows);
    if (rows.origin != PageRows::Origin::kNewToKeep) return;
    page_memory_ = PageBuffer(IndexedPage::kept_bytes(rows.page));
    page.keep(Team(pages::kThreads), 0, 1, page_memory_.data());
  }

  Values values;
  uint32_t whole_pages = 0;
  uint32_t blocks = 0;

 private:
  static void decompress(const WholePage& page, uint8_t* stored, uint8_t* work) {
    const auto indexed = pages::IndexedPage::uploaded(page, stored, work);
    if (page.codec == WholePage::Codec::kZstd) {
      prepare_zstd(pages::frame_of(page, stored, work));
      pages::inflate_zstd_page(page, stored, work,
                               *std::make_unique<pages::zstd::Inflater::Memory>());
    } else if (page.codec == WholePage::Codec::kGzip) {
      indexed.head().is_sound =
          deflate::inflate_gzip(stored, page.content_start, page.stored_bytes, indexed.content(),
                                page.content_bytes, *std::make_unique<deflate::Inflater::Memory>());
    } else if (pages::SnappyParts::parts(page) > 0) {
      indexed.head().is_sound = inflate_parts(page, stored, indexed.content(), indexed.scratch());
    }
  }

  LevelsAndValues with_bytes(LevelsAndValues data) {
    PageSlice& slice = data.slice;
    if (slice.blocks == nullptr) return data;
    const uint64_t skipped = slice.start % SnappyBlocks::kBytes;
    inflated_.clear();
    for (uint64_t number = slice.start / SnappyBlocks::kBytes;
         inflated_.size() < skipped + slice.values.byte_count; ++number, ++blocks) {
      PageBuffer out(SnappyBlocks::kCapacity, 0xf6);
      const SnappyBlocks::Block block = slice.blocks->read(number, out.data());
      const std::optional<std::string> bytes = inflate(out, block.begin, block.end, block.size);
      if (!bytes) throw BlockRefusal();
      inflated_.insert(inflated_.end(), bytes->begin(), bytes->end());
    }
    inflated_.resize(inflated_.size() + HostBuffer::kPadding);
    slice.values.bytes = &inflated_[skipped];
    return data;
  }

  void decode(const pages::IndexedPage& page, const PageRows& rows) {
    const pages::IndexedPage::Head head = page.head();
    if (!head.is_sound) throw Malformed("it is refused");
    if (rows.origin == PageRows::Origin::kDictionary) return decode_dictionary(page, rows.slice);
    for (uint32_t row = 0; row < rows.slice.rows; ++row) {
      values.emplace_back();
      uint32_t index = rows.first + row;
      if (!page.find_value(head, index)) continue;
      FaultKind fault = FaultKind::kNone;
      const uint32_t spare = 64 - 8 * rows.slice.format.size;
      values.back() =
          page.value_at(head, rows.slice, dictionary_.data(), index, fault) << spare >> spare;
      if (fault != FaultKind::kNone) throw Malformed("a value is bad");
    }
  }

  void decode_dictionary(const pages::IndexedPage& page, const PageSlice& slice) {
    const size_t size = slice.format.size;
    dictionary_.resize(slice.rows * size + HostBuffer::kPadding);
    FaultKind fault = FaultKind::kNone;
    for (uint32_t i = 0; i < slice.rows; ++i)
      store_sized(&dictionary_[i * size], size,
                  page.value_at(page.head(), slice, nullptr, i, fault));
  }

  SliceDecoder decoder_;
  std::optional<uint32_t> page_capacity_;
  std::unique_ptr<pages::PageIndexer::Memory> memory_ =
      std::make_unique<pages::PageIndexer::Memory>();
  PageBuffer dictionary_;
  PageBuffer stored_;
  PageBuffer page_memory_;
  PageBuffer inflated_;
};

struct DecodedRanges {
  /// Nothing if the chunk is refused.
  std::optional<DecodingSink::Values> values;
  uint32_t whole_pages;
  uint32_t blocks;
};

inline bool is_of_numbers(const parquet::Leaf& leaf) {
  return leaf.type.dtype && !leaf.type.is_string && leaf.item_levels.empty();
}

inline DecodedRanges decode_ranges(const parquet::ChunkSource& source,
                                   const std::vector<Range>& ranges,
                                   std::optional<uint32_t> page_capacity) {
  Meters meters;
  StageClock clock;
  const CancelFlag never = false;
  const auto workspace = std::make_unique<parquet::PageWorkspace>(32 * kMiB, meters, clock, never);
  parquet::PageIndex index;
  parquet::ColumnCursor cursor({}, {16 * kMiB, 16 * kMiB}, index, meters.host);
  DecodingSink sink(workspace->memory_limit, page_capacity);
  try {
    for (const Range range : ranges) {
      if (range.size() > 0) cursor.read(source, {range}, *workspace, sink);
    }
  } catch (const DataError&) {
    return {std::nullopt, sink.whole_pages, sink.blocks};
  } catch (const BlockRefusal&) {
    return {std::nullopt, sink.whole_pages, sink.blocks};
  }
  return {std::move(sink.values), sink.whole_pages, sink.blocks};
}

}  // namespace stoker::testing
