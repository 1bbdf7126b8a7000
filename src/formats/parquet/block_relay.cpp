#include "formats/parquet/block_relay.h"

#include "base/ranges.h"
#include "io/snappy_skim.h"

namespace stoker::parquet {

void BlockRelay::aim(const Stream& stream) {
  if (stream.offset == stream_.offset) return;
  stream_ = stream;
  // A new cursor may have an old one's address, so no two pages get the same number.
  static std::atomic<uint64_t> pages = 0;
  page_ = ++pages;
  rewind();
}

void BlockRelay::rewind() {
  number_ = start_ = 0;
  block_.reset();
}

SnappyBlocks::Block BlockRelay::read(uint64_t number, uint8_t* out) {
  if (number < number_) rewind();
  for (; number_ < number; ++number_) {
    start_ += (block_ ? *block_ : find_end(out, false)).end;
    block_.reset();
  }
  if (!block_) return block_.emplace(find_end(out, true));
  context_.fetcher->read(*context_.file, stream_.offset + start_, {out, block_->end});
  return *block_;
}

SnappyBlocks::Block BlockRelay::find_end(uint8_t* out, bool is_wanted) {
  constexpr uint32_t kReadMargin = 512;
  constexpr uint32_t kLongestHeader = 5;
  const uint64_t stored_left = stream_.stored - start_;
  const uint64_t size_left = stream_.size - number_ * kBytes;
  const auto size = static_cast<uint32_t>(std::min<uint64_t>(size_left, kBytes));
  const uint64_t most = std::min<uint64_t>(stored_left, kCapacity - kLongestHeader);
  const StageClock::Scope skimming(context_.fetcher->clock(), Stage::kDecompress);
  // What hardly compresses is mostly long literals, which need not be read to be passed over.
  const bool glances = !is_wanted && stream_.stored > stream_.size / 8 * 7;
  uint64_t glance = kReadMargin;
  SnappyPlace place;
  uint32_t begin = 0;
  for (uint32_t have = 0; place.size < size || place.stored > have;) {
    if (have == most || place.stored > most || place.size > size) throw BlockRefusal();
    if (glances && place.size == size) break;
    uint64_t likely = place.stored + proportion(size - place.size, stored_left, size_left);
    if (glances) {
      glance = place.stored > have ? kReadMargin : 4 * glance;
      have = std::max(have, place.stored);
      likely = std::min(likely, have + glance);
    }
    const auto wanted =
        static_cast<uint32_t>(std::min(std::max<uint64_t>(likely, have) + kReadMargin, most));
    context_.fetcher->read(*context_.file, stream_.offset + start_ + have,
                           {out + have, wanted - have});
    if (std::exchange(have, wanted) == 0 && number_ == 0)
      begin = place.stored = pass_snappy_preamble({out, have}, stream_.size);
    place = skim_snappy(out, place, {have == most ? have : have - kLongestHeader, size});
  }
  if (place.size > size || (size == size_left && place.stored != stored_left)) throw BlockRefusal();
  return {begin, place.stored, size};
}

}  // namespace stoker::parquet
