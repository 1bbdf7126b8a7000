#include "io/byte_stream.h"

#include <algorithm>

#include "io/decompressors.h"

namespace stoker {
namespace {

constexpr uint64_t kStoredBytes = 40 * kKiB;

}  // namespace

// RFC 1952 and RFC 1950.
bool looks_compressed(uint8_t first, uint8_t second) {
  const bool is_gzip = first == 0x1f && second == 0x8b;
  return is_gzip ||
         ((first & 0x8f) == 8 && (second & 0x20) == 0 && (first * 256 + second) % 31 == 0);
}

void ByteStream::open(const File& file, Packing packing) {
  file_ = &file;
  file_size_ = file.stamp_at_open().size;
  buffer_.resize(kBufferBytes);
  buffered_ = stored_left_ = {};
  position_ = stored_offset_ = 0;
  read_size_ = kSmallestRead;
  inflater_ = packing == Packing::kCompressed ? make_decompressor(Codec::kGzip) : nullptr;
  static_assert(kBufferBytes + kStoredBytes + kGzipBytes <= kMemoryBytes);
  if (inflater_) stored_.resize(kStoredBytes);
}

void ByteStream::jump(uint64_t offset) {
  if (inflater_) return read(offset - position_, nullptr);
  require(offset);
  if (offset >= position_ && offset - position_ <= buffered_.size()) {
    buffered_ = buffered_.subspan(offset - position_);
  } else {
    // Reading far ahead is a waste for one who only wants the headers of large records.
    buffered_ = {};
    read_size_ = kSmallestRead;
  }
  position_ = offset;
}

uint64_t ByteStream::consume(uint64_t count, uint8_t* out) {
  uint64_t done = 0;
  while (done < count && (!buffered_.empty() || refill())) {
    const uint64_t part = std::min<uint64_t>(count - done, buffered_.size());
    if (out != nullptr) std::memcpy(out + done, buffered_.data(), part);
    buffered_ = buffered_.subspan(part);
    position_ += part;
    done += part;
  }
  return done;
}

bool ByteStream::refill() {
  stop_if(cancelled_);
  if (inflater_) {
    buffered_ = {buffer_.data(), inflate()};
  } else {
    const uint64_t count = std::min(read_size_, file_size_ - std::min(position_, file_size_));
    file_->read(position_, {buffer_.data(), count});
    buffered_ = {buffer_.data(), count};
    bytes_read_ += count;
    read_size_ = std::min(2 * read_size_, kBufferBytes);
  }
  return !buffered_.empty();
}

uint64_t ByteStream::inflate() {
  Output output{buffer_.data(), buffer_.data(), buffer_.data() + kBufferBytes};
  while (true) {
    inflater_->run(stored_left_, output);
    if (output.at != buffer_.data()) return static_cast<uint64_t>(output.at - buffer_.data());
    if (stored_offset_ == file_size_) {
      if (!inflater_->at_boundary()) throw CutOff();
      return 0;
    }
    stop_if(cancelled_);
    const uint64_t count = std::min(kStoredBytes, file_size_ - stored_offset_);
    file_->read(stored_offset_, {stored_.data(), count});
    stored_left_ = {stored_.data(), count};
    stored_offset_ += count;
    bytes_read_ += count;
  }
}

}  // namespace stoker
