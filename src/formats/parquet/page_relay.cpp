#include "formats/parquet/page_relay.h"

#include "io/zstd_frame.h"

namespace stoker::parquet {
namespace {

static_assert(HeaderGuess::kMostKept <= PageSink::kPageSlack);
static_assert(HostBuffer::kPadding <= PageSink::kPageSlack);

/// The host decompresses the others.
WholePage::Codec codec_for_sink(Codec codec, bool sends_zstd) {
  if (codec == Codec::kSnappy) return WholePage::Codec::kSnappy;
  return codec == Codec::kZstd && sends_zstd ? WholePage::Codec::kZstd : WholePage::Codec::kNone;
}

}  // namespace

bool has_plain_words(const Leaf& leaf) {
  return leaf.physical == Physical::kInt32 || leaf.physical == Physical::kInt64 ||
         leaf.physical == Physical::kFloat || leaf.physical == Physical::kDouble;
}

std::optional<WholePage> as_whole_page(const PageHeader& page, const Leaf& leaf, bool sends_zstd) {
  const Stream& content = page.content;
  const WholePage::Codec codec = codec_for_sink(content.codec, sends_zstd);
  const bool goes_as_stored = content.codec == Codec::kNone || codec != WholePage::Codec::kNone;
  const bool is_v2 = page.kind == PageKind::kDataV2;
  const bool is_plain = page.encoding == Encoding::kPlain && has_plain_words(leaf);
  const bool has_simple_levels =
      leaf.item_levels.empty() && page.repetitions.size == 0 &&
      (leaf.defined_level == 0 ||
       (leaf.defined_level == 1 && page.level_encoding == Encoding::kRle));
  const bool is_small =
      page.values <= WholePage::kMostRows &&
      page.levels.size + std::max(content.stored, content.size) <= WholePage::kMostBytes &&
      (goes_as_stored || PageBytes::fits_whole(content));
  if (!page.holds_rows() || !(is_plain || is_dictionary(page.encoding)) || !has_simple_levels ||
      !is_small || content.size == 0 || leaf.type.is_null()) {
    return std::nullopt;
  }
  using Levels = WholePage::Levels;
  const auto level_bytes = static_cast<uint32_t>(page.levels.size);
  const uint64_t after_levels = goes_as_stored ? content.stored : content.size;
  return WholePage{.rows = static_cast<uint32_t>(page.values),
                   .stored_bytes = level_bytes + static_cast<uint32_t>(after_levels),
                   .level_bytes = level_bytes,
                   .content_start = level_bytes,
                   .content_bytes = static_cast<uint32_t>(content.size),
                   .value_bytes = is_plain ? leaf.format.file_size : uint8_t{0},
                   .levels = leaf.defined_level == 0 ? Levels::kNone
                             : is_v2                 ? Levels::kBeforeContent
                                                     : Levels::kInContent,
                   .codec = codec};
}

bool PageRelay::open(const PageHeader& page, const Leaf& leaf) {
  const std::optional<WholePage> whole = as_whole_page(page, leaf, sends_zstd_);
  if (!whole) return false;
  header_ = page;
  page_ = *whole;
  passed_ = 0;
  is_with_sink_ = false;
  return true;
}

bool PageRelay::give(const LevelsAndValues& data, const ReadContext& context, const Chunk& chunk,
                     HeaderGuess& next, LevelsSink& sink) {
  using Origin = PageRows::Origin;
  const std::optional<PageSlice> slice = sink.map_unread(data);
  if (!slice) return false;
  PageSink& pages = *sink.pages();
  Origin origin = Origin::kKept;
  if (!is_with_sink_) {
    origin = slice->rows < rows_left() ? Origin::kNewToKeep : Origin::kNew;
    // Snappy may be kept in either form.
    WholePage as_stored = page_;
    if (page_.codec == WholePage::Codec::kSnappy) as_stored.codec = WholePage::Codec::kNone;
    if (origin == Origin::kNewToKeep && !(pages.can_keep(page_) && pages.can_keep(as_stored)))
      return false;
    if (!read(pages.memory_for(page_, origin), context, chunk, next)) return false;
    is_with_sink_ = true;
  }
  pages.add_page_rows({page_, origin, passed_, *slice});
  passed_ += slice->rows;
  return true;
}

bool PageRelay::read(uint8_t* out, const ReadContext& context, const Chunk& chunk,
                     HeaderGuess& next) {
  PageFetcher& fetcher = *context.fetcher;
  const File& file = *context.file;
  if (header_.content.codec != Codec::kNone && !page_.is_compressed()) {
    fetcher.verify_crc(file, header_);
    fetcher.read(file, header_.body_begin, {out, page_.level_bytes});
    fetcher.decompress(file, header_.content, out + page_.level_bytes);
    return true;
  }
  // One read brings the next page's header too.
  const uint64_t ahead = file.remote() || next.bytes > HeaderGuess::kMostKept
                             ? 0
                             : std::min(next.bytes, chunk.end - header_.body_end);
  fetcher.read(file, header_.body_begin, {out, page_.stored_bytes + ahead});
  next.keep(header_.body_end, {out + page_.stored_bytes, ahead});
  verify_crc(header_, {out, page_.stored_bytes});
  if (page_.codec == WholePage::Codec::kSnappy) pass_preamble(out);
  if (page_.codec != WholePage::Codec::kZstd) return true;
  return sends_zstd_ = is_plain_frame({out + page_.level_bytes, out + page_.stored_bytes});
}

void PageRelay::pass_preamble(const uint8_t* stored) {
  const Bytes stream(stored + page_.level_bytes, stored + page_.stored_bytes);
  const SnappyStart start = read_snappy_start(stream, page_.content_bytes);
  page_.content_start += start.offset;
  if (start.is_one_literal) page_.codec = WholePage::Codec::kNone;
}

}  // namespace stoker::parquet
