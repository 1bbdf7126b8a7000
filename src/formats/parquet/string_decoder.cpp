#include "formats/parquet/string_decoder.h"

#include "base/text.h"
#include "formats/cell.h"
#include "formats/packed.h"

namespace stoker::parquet {
namespace {

[[noreturn]] void throw_too_long(uint64_t length) {
  throw Malformed(concat("a string's ", length, " bytes are above the limit of ",
                         format_bytes(kLargestRecord)));
}

}  // namespace

void StringDecoder::Lengths::open(PageBytes& content) {
  bytes_.open_rest(content);
  runs_.reset(content);
  runs_.pass_over(content);
  runs_.reset(bytes_);
  next_ = count_ = 0;
}

uint32_t StringDecoder::Lengths::next() {
  if (next_ < count_) return lengths_[next_++];
  count_ = static_cast<uint32_t>(std::clamp<uint64_t>(runs_.values_left(), 1, kAtOnce));
  std::array<PackedRun, kAtOnce> table;
  uint64_t sum = runs_.previous();
  const Encoded deltas = runs_.take(bytes_, count_, table);
  for (uint32_t r = 0, i = 0; r < deltas.run_count; ++r) {
    for (const uint32_t end = end_of_run(deltas, r, count_); i < end; ++i) {
      lengths_[i] = static_cast<uint32_t>(sum += unpack(deltas.bytes, table[r], i));
    }
  }
  next_ = 1;
  return lengths_[0];
}

void StringDecoder::open(Encoding encoding, uint32_t fixed_length,
                         const std::vector<std::unique_ptr<PageBytes>>& planes) {
  encoding_ = encoding;
  fixed_length_ = fixed_length;
  planes_ = &planes;
  is_assembled_ = encoding == Encoding::kDeltaByteArray || encoding == Encoding::kByteStreamSplit;
  unread_ = 0;
  value_.clear();
  if (encoding == Encoding::kDeltaByteArray) prefixes_.open(content_);
  if (is_delta_of_strings(encoding)) lengths_.open(content_);
}

uint64_t StringDecoder::next() {
  content_.skip(std::exchange(unread_, 0));
  if (encoding_ == Encoding::kPlain) {
    return begin_stored(fixed_length_ > 0 ? fixed_length_ : content_.take_length());
  }
  const uint64_t length = is_assembled_ ? assemble() : begin_stored(lengths_.next());
  if (fixed_length_ > 0 && length != fixed_length_) {
    throw Malformed("a value does not have its column's fixed length");
  }
  return length;
}

Bytes StringDecoder::take() { return is_assembled_ ? value_.bytes() : take_stored(); }

// A string that is not wanted may have any length.
void StringDecoder::skip(uint32_t count) {
  if (is_assembled_ || fixed_length_ > 0) return StringReader::skip(count);
  content_.skip(std::exchange(unread_, 0));
  for (; count > 0; --count)
    content_.skip(encoding_ == Encoding::kPlain ? content_.take_length() : lengths_.next());
}

uint64_t StringDecoder::begin_stored(uint64_t length) {
  if (length > content_.remaining()) throw Truncated();
  if (length > kLargestRecord) throw_too_long(length);
  return unread_ = length;
}

Bytes StringDecoder::take_stored() {
  const uint8_t* const first = content_.peek(unread_ > kSliceBytes ? 1 : unread_);
  const uint64_t count = std::min(unread_, content_.available());
  content_.skip(count);
  unread_ -= count;
  return {first, count};
}

uint64_t StringDecoder::assemble() {
  if (encoding_ == Encoding::kByteStreamSplit) {
    value_.clear();
    for (size_t i = 0; i <= planes_->size(); ++i) {
      PageBytes& plane = i < planes_->size() ? *(*planes_)[i] : content_;
      *value_.extend(1) = *plane.peek(1);
      plane.skip(1);
    }
    return value_.size();
  }
  const uint32_t prefix = prefixes_.next();
  if (prefix > value_.size()) throw Malformed("a value shares more bytes than the last one has");
  value_.clear(prefix);
  uint8_t* out = value_.extend(begin_stored(lengths_.next()));
  while (unread_ > 0) out = std::ranges::copy(take_stored(), out).out;
  return value_.size();
}

}  // namespace stoker::parquet
