#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <optional>
#include <utility>

#include "base/portable.h"
#include "base/text.h"
#include "io/decompressors.h"

namespace stoker {
namespace {

[[noreturn]] void throw_damaged(std::string_view cause) {
  throw Malformed(concat("gzip: ", cause));
}

/// The header of a gzip or zlib member (RFC 1952 and RFC 1950), a byte at a time. ISA-L must be
/// told which of them to expect, and loses its place between two zlib members, so it is given
/// neither headers nor trailers.
class MemberHeader {
 public:
  bool is_gzip() const { return head_[0] == 0x1f && head_[1] == 0x8b; }
  bool is_complete() const { return size_ >= 2 && (!is_gzip() || (size_ == 10 && fields_ == 0)); }

  void add(uint8_t byte) {
    if (size_ < head_.size()) {
      head_[size_++] = byte;
      if (size_ == 2 && !is_gzip()) check_zlib();
      if (size_ == 4) read_flags();
    } else if (fields_ == kChecksum) {
      if (byte != static_cast<uint8_t>(crc_ >> 8 * checked_))
        throw_damaged("wrong header checksum");
      if (++checked_ == 2) fields_ = 0;
      return;
    } else if ((fields_ & kExtra) != 0) {
      if (extra_read_ < 2) extra_length_ |= uint32_t{byte} << 8 * extra_read_;
      if (++extra_read_ == 2 + extra_length_) fields_ -= kExtra;
    } else if (byte == 0) {
      fields_ -= (fields_ & kName) != 0 ? kName : kComment;
    }
    crc_ = crc32_gzip_refl(crc_, &byte, 1);
  }

 private:
  static constexpr uint32_t kChecksum = 2;
  static constexpr uint32_t kExtra = 4;
  static constexpr uint32_t kName = 8;
  static constexpr uint32_t kComment = 16;

  void check_zlib() const {
    if ((head_[0] & 0x8f) != 8 || (head_[0] * 256 + head_[1]) % 31 != 0)
      throw_damaged("the header is neither gzip's nor zlib's");
    if ((head_[1] & 0x20) != 0) throw_damaged("the stream needs a preset dictionary");
  }

  void read_flags() {
    if (head_[2] != 8) throw_damaged("unknown compression method");
    if (head_[3] >= 2 * kComment) throw_damaged("unknown header flags");
    fields_ = head_[3] & (kChecksum | kExtra | kName | kComment);
  }

  std::array<uint8_t, 10> head_{};
  uint32_t size_ = 0;
  /// The optional ones that are still to come.
  uint32_t fields_ = 0;
  uint32_t extra_length_ = 0;
  uint32_t extra_read_ = 0;
  uint32_t checked_ = 0;
  uint32_t crc_ = 0;
};

class Gzip final : public Decompressor {
 public:
  // NOLINTNEXTLINE(*-member-init): clearing the state would touch memory that may never be used.
  Gzip() { isal_inflate_init(&state_); }

  void reset(uint64_t /*stored*/, uint64_t /*size*/) override {
    isal_inflate_reset(&state_);
    header_ = {};
    trailer_read_ = 0;
    ended_ = is_padded_ = false;
  }

  // A stream may hold several members, one after another.
  void run(Bytes& input, Output& output) override {
    while (!header_.is_complete() || has_inflated() || inflate(input, output)) {
      const std::optional<uint8_t> byte = next_byte(input);
      if (!byte) return;
      header_.is_complete() ? add_to_trailer(*byte) : add_to_header(*byte);
    }
  }

  bool at_boundary() const override { return ended_; }

 private:
  bool has_inflated() const { return state_.block_state == ISAL_BLOCK_FINISH; }

  /// ISA-L may have loaded some bytes past the end of the compressed data.
  std::optional<uint8_t> next_byte(Bytes& input) {
    if (state_.read_in_length > 0) {
      state_.read_in_length -= 8;
      return static_cast<uint8_t>(std::exchange(state_.read_in, state_.read_in >> 8));
    }
    if (input.empty()) return std::nullopt;
    return std::exchange(input, input.subspan(1)).front();
  }

  void add_to_header(uint8_t byte) {
    // Zeros may follow the last member, as when bsdtar writes to a pipe.
    if (ended_ && byte == 0) {
      is_padded_ = true;
      return;
    }
    if (is_padded_) throw_damaged("there are zeros between two members");
    ended_ = false;
    header_.add(byte);
  }

  /// Returns whether the member's data has all been written.
  bool inflate(Bytes& input, Output& output) {
    state_.crc_flag = header_.is_gzip() ? ISAL_GZIP_NO_HDR : ISAL_ZLIB_NO_HDR;
    state_.next_in = const_cast<uint8_t*>(input.data());
    state_.avail_in = static_cast<uint32_t>(input.size());
    state_.next_out = output.at;
    state_.avail_out = static_cast<uint32_t>(output.end - output.at);
    if (isal_inflate(&state_) != ISAL_DECOMP_OK) throw_damaged("the compressed data is damaged");
    input = input.last(state_.avail_in);
    output.at = state_.next_out;
    if (!has_inflated()) return false;
    state_.read_in >>= state_.read_in_length % 8;
    state_.read_in_length -= state_.read_in_length % 8;
    return true;
  }

  void add_to_trailer(uint8_t byte) {
    const uint64_t trailer = header_.is_gzip() ? state_.crc | uint64_t{state_.total_out} << 32
                                               : __builtin_bswap32(state_.crc);
    if (byte != static_cast<uint8_t>(trailer >> 8 * trailer_read_))
      throw_damaged("the data does not match its checksum");
    if (++trailer_read_ < (header_.is_gzip() ? 8 : 4)) return;
    const int32_t bits = state_.read_in_length;
    const uint64_t loaded = state_.read_in & ((uint64_t{1} << bits) - 1);
    reset(0, 0);
    state_.read_in = loaded;
    state_.read_in_length = bits;
    ended_ = true;
  }

  inflate_state state_;
  MemberHeader header_;
  int trailer_read_ = 0;
  bool ended_ = false;
  bool is_padded_ = false;
};
static_assert(sizeof(Gzip) <= kGzipBytes);

}  // namespace

std::unique_ptr<Decompressor> make_gzip_decompressor() { return std::make_unique<Gzip>(); }

}  // namespace stoker
