#include "formats/parquet/page_bytes.h"

#include <isa-l/crc.h>

#include "base/ranges.h"
#include "formats/snappy_blocks.h"

namespace stoker::parquet {
namespace {

void check_crc(uint32_t found, uint32_t stored) {
  if (found != stored) throw Malformed("the page's CRC checksum does not match its data");
}

[[noreturn]] void throw_wrong_size() {
  throw Malformed("the page does not decompress to the size in its header");
}

}  // namespace

void verify_crc(const PageHeader& page, Bytes body) {
  if (page.crc) check_crc(crc32_gzip_refl(0, body.data(), body.size()), *page.crc);
}

PageFetcher::PageFetcher(MemoryLimit& memory_limit, Meters& meters, StageClock& clock,
                         const CancelFlag& cancelled)
    : meters_(meters),
      clock_(clock),
      cancelled_(cancelled),
      input_(memory_limit),
      decompressor_charge_(memory_limit) {}

PageHeader PageFetcher::read_header(const File& file, const Chunk& chunk, uint64_t offset,
                                    HeaderGuess& guess) {
  stop_if(cancelled_);
  const StageClock::Scope reading(clock_, Stage::kRead);
  if (lookahead_ != nullptr) lookahead_->cover(file, offset, 1);
  return read_page_header(file, chunk, offset, guess);
}

void PageFetcher::read(const File& file, uint64_t offset, std::span<uint8_t> out) {
  stop_if(cancelled_);
  const StageClock::Scope reading(clock_, Stage::kRead);
  if (lookahead_ != nullptr) lookahead_->cover(file, offset, out.size());
  file.read(offset, out);
  meters_.bytes_read += out.size();
}

Bytes PageFetcher::read_input(const File& file, uint64_t offset, uint64_t count) {
  input_.reserve(std::max(count, kInputBytes));
  const std::span<uint8_t> bytes(input_.data(), count);
  read(file, offset, bytes);
  return bytes;
}

void PageFetcher::verify_crc(const File& file, const PageHeader& page) {
  if (!page.crc) return;
  uint32_t crc = 0;
  for (uint64_t offset = page.body_begin; offset < page.body_end; offset += kInputBytes) {
    const Bytes bytes = read_input(file, offset, std::min(page.body_end - offset, kInputBytes));
    crc = crc32_gzip_refl(crc, bytes.data(), bytes.size());
  }
  check_crc(crc, *page.crc);
}

void PageFetcher::decompress(const File& file, const Stream& stream, uint8_t* out) {
  const StageClock::Scope decompressing(clock_, Stage::kDecompress);
  Bytes input = read_input(file, stream.offset, stream.stored);
  Decompressor& decompressor = borrow_decompressor(stream, input);
  decompressor.reset(stream.stored, stream.size);
  Output output{out, out, out + stream.size};
  while (true) {
    const size_t offered = input.size();
    const uint8_t* const before = output.at;
    decompressor.run(input, output);
    if (output.at == output.end && input.empty() && decompressor.at_boundary()) return;
    if (offered == input.size() && output.at == before) throw_wrong_size();
  }
}

Decompressor& PageFetcher::borrow_decompressor(const Stream& stream, Bytes head) {
  decompressor_charge_.set(decompressor_bytes(stream.codec, head, stream.size, false));
  if (codec_ != stream.codec) {
    decompressor_ = make_decompressor(stream.codec);
    codec_ = stream.codec;
  }
  return *decompressor_;
}

PageBytes::PageBytes(const ReadContext& context)
    : context_(context),
      buffer_(*context.memory_limit),
      decompressor_charge_(*context.memory_limit) {}

void PageBytes::start(const Stream& stream) {
  stream_ = stream;
  capacity_ = fits_whole(stream) ? stream.size : std::min(stream.size, kBufferBytes);
  buffer_.reserve(capacity_);
  position_ = 0;
  limit_ = stream.size;
  ends_in_checksum_ = stops_early_ = false;
  rewind();
}

void PageBytes::rewind() {
  data_ = buffer_.data();
  base_ = filled_ = consumed_ = 0;
}

void PageBytes::open(const Stream& stream) {
  start(stream);
  if (stream.size > 0 && fits_whole(stream)) fill(stream.size, stream.size);
}

void PageBytes::open_front(const Stream& stream) {
  constexpr uint64_t kFirstBytes = 256;
  start(stream);
  stops_early_ = history_bytes(stream.codec) > 0;
  if (!stops_early_ && stream.codec != Codec::kNone) verify_ahead();
  limit_ = std::min(stream.size, kFirstBytes);
  const uint64_t length = load<uint32_t>(peek(4));
  position_ = 4;
  if (length > stream.size - position_) throw Truncated();
  limit_ = position_ + length;
}

void PageBytes::open_section(PageBytes& page, uint64_t length) {
  if (length > page.remaining()) throw Truncated();
  const bool page_is_whole = page.base_ == 0 && page.filled_ == page.stream_.size;
  if (page_is_whole || length <= kSliceBytes) {
    data_ = page.glance(length);
    if (!page_is_whole) {
      buffer_.reserve(length);
      data_ = static_cast<uint8_t*>(std::memcpy(buffer_.data(), data_, length));
    }
    base_ = position_ = 0;
    filled_ = limit_ = length;
  } else {
    start(page.stream_);
    position_ = page.position_;
    limit_ = position_ + length;
  }
  page.skip(length);
}

void PageBytes::open_rest(PageBytes& page) {
  const uint64_t position = page.position_;
  open_section(page, page.remaining());
  page.position_ = position;
}

void PageBytes::verify_ahead() {
  if (stream_.size == 0 || fits_whole(stream_) || stream_.codec == Codec::kSnappy) return;
  peek(1);
  if (!ends_in_checksum_) return;
  while (filled_ < stream_.size) {
    position_ = filled_;
    decompress_more(stream_.size);
  }
  position_ = 0;
  rewind();
}

void PageBytes::fill(uint64_t count, uint64_t enough) {
  if (count > remaining()) throw Truncated();
  if (stream_.codec == Codec::kNone) {
    base_ = position_;
    filled_ = base_ + std::min(capacity_, remaining());
    context_.fetcher->read(*context_.file, stream_.offset + base_,
                           {buffer_.data(), filled_ - base_});
  }
  while (filled_ < position_ + count) {
    try {
      decompress_more(enough);
    } catch (const FarReference&) {
      // Legal in Snappy, though no common writer reaches past the history. The whole page must then
      // be kept.
      if (!std::exchange(trusts_blocks_, false)) capacity_ = stream_.size;
      stops_early_ = false;
      buffer_.reserve(capacity_);
      rewind();
    }
  }
}

void PageBytes::decompress_more(uint64_t enough) {
  const uint64_t block_end = round_up(filled_ + 1, SnappyBlocks::kBytes);
  uint64_t end = stops_early_ ? std::min(enough, stream_.size) : stream_.size;
  if (is_by_blocks()) end = std::min({block_end, enough, end});
  const uint64_t history = is_by_blocks() ? filled_ % SnappyBlocks::kBytes
                                          : std::min(history_bytes(stream_.codec), filled_ - base_);
  const uint64_t keep_from = std::min(position_, filled_ - history);
  uint8_t* const buffer = buffer_.data();
  std::memmove(buffer, buffer + (keep_from - base_), filled_ - keep_from);
  base_ = keep_from;
  Output output{buffer, buffer + (filled_ - base_), buffer + std::min(capacity_, end - base_)};
  if (output.at == output.end) throw Malformed("the values are spread over too many bytes");
  decompress_into(output);
  filled_ = base_ + static_cast<uint64_t>(output.at - buffer);
}

Decompressor& PageBytes::begin_stream(Bytes head, bool single_pass) {
  if (single_pass) {
    decompressor_.reset();
    decompressor_charge_.set(0);
  } else {
    decompressor_charge_.set(decompressor_bytes(stream_.codec, head, stream_.size, true));
    if (!decompressor_ || decompressor_codec_ != stream_.codec) {
      decompressor_ = make_decompressor(stream_.codec);
      decompressor_codec_ = stream_.codec;
    }
  }
  Decompressor& decompressor =
      single_pass ? context_.fetcher->borrow_decompressor(stream_, head) : *decompressor_;
  decompressor.reset(stream_.stored, stream_.size);
  ends_in_checksum_ = ends_in_checksum(stream_.codec, head);
  return decompressor;
}

void PageBytes::decompress_into(Output& output) {
  constexpr uint64_t kReadMargin = 256;
  const StageClock::Scope decompressing(context_.fetcher->clock(), Stage::kDecompress);
  const bool is_last = base_ + static_cast<uint64_t>(output.end - output.history) == stream_.size;
  Decompressor* decompressor = filled_ == 0 ? nullptr : decompressor_.get();
  const auto is_done = [&] {
    return output.at == output.end &&
           (!is_last || (consumed_ == stream_.stored && decompressor->at_boundary()));
  };
  // Snappy that saves nothing is mostly long literals, which are read straight into place.
  constexpr uint64_t kLongLiteral = 16 * kKiB;
  bool expects_literal = stream_.codec == Codec::kSnappy && stream_.stored >= stream_.size;
  do {
    const auto capacity = static_cast<uint64_t>(output.end - output.at);
    const uint64_t literal = std::min({decompressor != nullptr ? decompressor->literal_left() : 0,
                                       capacity, stream_.stored - consumed_});
    if (literal >= kLongLiteral) {
      context_.fetcher->read(*context_.file, stream_.offset + consumed_, {output.at, literal});
      decompressor->pass_literal(literal);
      output.at += literal;
      consumed_ += literal;
      continue;
    }
    // Input is not kept between calls, so read about as much as the output will take.
    const bool is_glance = std::exchange(expects_literal, false) && capacity > kLongLiteral;
    const uint64_t wanted =
        (is_glance ? 0 : proportion(capacity, stream_.stored, stream_.size)) + kReadMargin;
    const uint64_t most = fits_whole(stream_) ? stream_.stored : PageFetcher::kInputBytes;
    Bytes input =
        context_.fetcher->read_input(*context_.file, stream_.offset + consumed_,
                                     std::min({wanted, most, stream_.stored - consumed_}));
    if (decompressor == nullptr)
      decompressor = &begin_stream(input, fits_whole(stream_) && !stops_early_);
    const size_t offered = input.size();
    const uint8_t* const before = output.at;
    decompressor->run(input, output);
    consumed_ += offered - input.size();
    if (offered == input.size() && output.at == before && !is_done()) throw_wrong_size();
  } while (!is_done());
}

}  // namespace stoker::parquet
