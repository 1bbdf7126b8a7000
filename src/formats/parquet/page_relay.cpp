#include "formats/parquet/page_relay.h"

#include <algorithm>
#include <array>

#include "io/zstd_frame.h"

namespace stoker::parquet {
namespace {

static_assert(HeaderGuess::kMostKept <= PageSink::kPageSlack);
static_assert(HostBuffer::kPadding <= PageSink::kPageSlack);

/// The host decompresses the others.
WholePage::Codec codec_for_sink(Codec codec, bool is_ordinary) {
  if (codec == Codec::kSnappy) return WholePage::Codec::kSnappy;
  if (codec == Codec::kZstd && is_ordinary) return WholePage::Codec::kZstd;
  return codec == Codec::kGzip && is_ordinary ? WholePage::Codec::kGzip : WholePage::Codec::kNone;
}

}  // namespace

bool has_plain_words(const Leaf& leaf) {
  return leaf.physical == Physical::kInt32 || leaf.physical == Physical::kInt64 ||
         leaf.physical == Physical::kFloat || leaf.physical == Physical::kDouble;
}

std::optional<WholePage> as_whole_page(const PageHeader& page, const Leaf& leaf, bool is_ordinary) {
  const Stream& content = page.content;
  const WholePage::Codec codec = codec_for_sink(content.codec, is_ordinary);
  const bool goes_as_stored = content.codec == Codec::kNone || codec != WholePage::Codec::kNone;
  const bool is_v2 = page.kind == PageKind::kDataV2;
  const bool is_dictionary_page = page.kind == PageKind::kDictionary;
  const bool has_indices = !is_dictionary_page && is_dictionary(page.encoding);
  const bool is_plain = page.encoding == Encoding::kPlain ||
                        (is_dictionary_page && page.encoding == Encoding::kPlainDictionary);
  // One thread hashes each string.
  constexpr uint64_t kLongString = 256;
  const bool has_strings = is_plain && leaf.type.is_string &&
                           leaf.physical == Physical::kByteArray &&
                           content.size / kLongString < page.values;
  const bool has_levels = !is_dictionary_page && leaf.defined_level > 0;
  const bool has_simple_levels =
      leaf.item_levels.empty() && page.repetitions.size == 0 &&
      (!has_levels || (leaf.defined_level == 1 && page.level_encoding == Encoding::kRle));
  // A large one in gzip would hold up its row group for longer than the host takes over it.
  const bool is_slow =
      is_dictionary_page && content.codec == Codec::kGzip && content.size > WholePage::kSmallBytes;
  const bool is_in_bounds =
      !is_slow && page.values <= WholePage::kMostRows &&
      page.levels.size + std::max(content.stored, content.size) <= WholePage::kMostBytes &&
      (goes_as_stored || PageBytes::fits_whole(content));
  if (!(has_indices || has_strings || (is_plain && has_plain_words(leaf))) || !has_simple_levels ||
      !is_in_bounds || page.kind == PageKind::kIndex || page.values == 0 || content.size == 0 ||
      leaf.type.is_null()) {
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
                   .value_bytes = has_indices ? uint8_t{0} : leaf.format.file_size,
                   .has_strings = has_strings,
                   .levels = !has_levels ? Levels::kNone
                             : is_v2     ? Levels::kBeforeContent
                                         : Levels::kInContent,
                   .codec = codec};
}

bool PageRelay::open(const PageHeader& page, const Leaf& leaf) {
  const std::optional<WholePage> whole = as_whole_page(page, leaf, is_ordinary_);
  if (!whole) return false;
  header_ = page;
  page_ = unread_ = *whole;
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
  std::optional<Origin> origin = Origin::kKept;
  if (!is_with_sink_) {
    page_ = unread_;
    if (page_.has_strings) page_.value_bytes = slice->id_size;
    page_.may_have_nulls = chunk.may_have_nulls;
    origin = choose_origin(slice->rows, pages);
    if (!origin || !read(pages.memory_for(page_, *origin), context, chunk, next)) return false;
    is_with_sink_ = origin == Origin::kNewToKeep;
  }
  pages.add_page_rows({page_, *origin, passed_, *slice});
  passed_ += slice->rows;
  return true;
}

std::optional<PageRows::Origin> PageRelay::choose_origin(uint32_t rows,
                                                         const PageSink& pages) const {
  using Origin = PageRows::Origin;
  if (!pages.can_take(page_)) return std::nullopt;
  if (header_.kind == PageKind::kDictionary) return Origin::kDictionary;
  // Snappy may be kept in either form.
  WholePage as_stored = page_;
  if (page_.codec == WholePage::Codec::kSnappy) as_stored.codec = WholePage::Codec::kNone;
  const bool is_used_up = rows == rows_left();
  if (pages.can_keep(page_) && pages.can_keep(as_stored))
    return is_used_up ? Origin::kNew : Origin::kNewToKeep;
  // Sending a small page a few times costs less than the host's decoding it once.
  const bool is_cheap = page_.is_small() || page_.has_strings;
  if (is_cheap && (is_used_up || pages.jumps() || 4 * rows >= page_.rows)) return Origin::kNew;
  return std::nullopt;
}

bool PageRelay::give_dictionary(const PageHeader& page, const Leaf& leaf, uint64_t first_row,
                                const ReadContext& context, const Chunk& chunk, LevelsSink& sink) {
  PageRelay relay = *this;
  const auto entries = static_cast<uint32_t>(page.values);
  const PageSlice slice{
      .format = leaf.format, .first_row = first_row, .rows = entries, .count = entries};
  HeaderGuess none{.bytes = 0};
  const bool is_given =
      relay.open(page, leaf) && relay.give({slice, &leaf}, context, chunk, none, sink);
  is_ordinary_ = relay.is_ordinary_;
  return is_given;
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
  if (pass_preamble(out)) return true;
  return is_ordinary_ = false;
}

bool PageRelay::pass_preamble(const uint8_t* stored) {
  const Bytes stream(stored + page_.level_bytes, stored + page_.stored_bytes);
  if (page_.codec == WholePage::Codec::kZstd) return is_plain_frame(stream);
  if (page_.codec == WholePage::Codec::kGzip) {
    // Deflate, and no optional fields.
    constexpr std::array<uint8_t, 4> kStart{0x1f, 0x8b, 8, 0};
    constexpr uint32_t kHeaderBytes = 10;
    page_.content_start += kHeaderBytes;
    return stream.size() > kHeaderBytes && std::ranges::equal(stream.first(4), kStart);
  }
  if (page_.codec == WholePage::Codec::kSnappy) {
    const SnappyStart start = read_snappy_start(stream, page_.content_bytes);
    page_.content_start += start.offset;
    if (start.is_one_literal) page_.codec = WholePage::Codec::kNone;
  }
  return true;
}

}  // namespace stoker::parquet
