#pragma once

#include "kernels/deflate/code.h"
#include "kernels/pages/tile_writer.h"

// Deflate (RFC 1951) for a team.
namespace stoker::deflate {

/// A literal or a copy, as an element of a `Chain` of bits.
struct Element {
  /// To end the chain, the end of a block is taken to be longer by the first of these, and an
  /// invalid code to be as long as the second.
  static constexpr uint32_t kEnd = 1U << 28;
  static constexpr uint32_t kInvalid = 2 * kEnd;

  STOKER_SHARED uint32_t source(const uint8_t* /*word*/, uint32_t /*at*/) const { return value; }

  uint32_t stored;
  uint32_t length = 0;
  /// The literal's byte, or the copy's distance.
  uint32_t value = 0;
  bool is_literal = false;
};

struct Parse {
  STOKER_SHARED Element operator()(const uint8_t* word, uint32_t at) const {
    constexpr uint32_t kEndOfBlock = 256;
    constexpr uint32_t kLastLength = 28;
    constexpr uint32_t kLastDistance = 29;
    const uint32_t bits = pages::bits_at(word, at % 32);
    const Code::Found first = literals->find(bits);
    if (first.symbol < kEndOfBlock) return {first.bits, 1, first.symbol, true};
    if (first.symbol == kEndOfBlock) return {Element::kEnd + first.bits};

    const uint32_t number = first.symbol - (kEndOfBlock + 1);
    if (number > kLastLength) return {Element::kInvalid};
    uint32_t stored = first.bits;
    const uint32_t length =
        number == kLastLength ? 258 : 3 + expand<4>(number, bits >> stored, stored);
    const uint32_t rest = pages::bits_at(word, at % 32 + stored);
    const Code::Found second = distances->find(rest);
    if (second.symbol > kLastDistance) return {Element::kInvalid};
    stored += second.bits;
    const uint32_t distance = 1 + expand<2>(second.symbol, rest >> second.bits, stored);
    return {stored, length, distance};
  }

  const Code* literals;
  const Code* distances;

 private:
  /// Each `kAlike` symbols take one more of the bits that follow them, which `stored` then counts.
  template <uint32_t kAlike>
  STOKER_SHARED static uint32_t expand(uint32_t symbol, uint32_t bits, uint32_t& stored) {
    if (symbol < kAlike) return symbol;
    const uint32_t extra = symbol / kAlike - 1;
    stored += extra;
    return ((kAlike + symbol % kAlike) << extra) + pages::low_bits(bits, extra);
  }
};

/// It takes the blocks one after another, and all of a tile's symbols at once.
class Inflater {
  static constexpr uint32_t kMostDistances = 32;

 public:
  struct Memory {
    pages::TileWriter<8>::Memory writer;
    Code literals;
    /// At first, the code in which the others' lengths are written.
    Code distances;
    uint32_t header_end;
    uint8_t lengths[Code::kMostSymbols + kMostDistances];
    /// Each is its own index, so that a literal is copied from here.
    uint8_t bytes[256];
  };

  /// The stream is bytes [begin, end) of `input`, which is read as a `Chain` does.
  STOKER_SHARED Inflater(const uint8_t* input, uint32_t begin, uint32_t end, uint8_t* output,
                         uint32_t size, Memory& memory)
      : writer_(memory.bytes, output, memory.writer),
        input_(input),
        output_(output),
        memory_(memory),
        at_(8 * begin),
        end_(8 * end),
        size_(size) {}

  /// Returns whether the stream makes exactly `size` bytes, and has nothing after its last block.
  STOKER_SHARED bool run() {
    team_.share(256, [&](uint32_t i) { memory_.bytes[i] = static_cast<uint8_t>(i); });
    // Each block takes tens of microseconds, so a stream of tiny ones is left to the host.
    for (uint32_t blocks_left = 16 + end_ / 8 / 256; blocks_left > 0 && at_ < end_; --blocks_left) {
      const bool is_last = take(at_, 1) != 0;
      const uint32_t type = take(at_, 2);
      const bool is_sound = type == 0   ? copy_stored()
                            : type == 1 ? build_fixed_codes() && inflate_block()
                                        : type == 2 && read_codes() && inflate_block();
      if (!is_sound) return false;
      if (is_last) return round_up(at_, 8) == end_ && written_ == size_;
    }
    return false;
  }

 private:
  STOKER_SHARED uint32_t peek(uint32_t at) const {
    return pages::bits_at(input_, std::min(at, end_));
  }
  STOKER_SHARED uint32_t take(uint32_t& at, uint32_t count) const {
    at += count;
    return pages::low_bits(peek(at - count), count);
  }

  STOKER_SHARED bool copy_stored() {
    at_ = static_cast<uint32_t>(round_up(at_, 8));
    const uint32_t length = take(at_, 16);
    if ((length ^ take(at_, 16)) != 0xffff || at_ + 8 * length > end_ || length > size_ - written_)
      return false;
    pages::copy_bytes(team_, input_, at_ / 8, length, output_ + written_);
    at_ += 8 * length;
    written_ += length;
    return true;
  }

  STOKER_SHARED bool build_fixed_codes() {
    team_.share(sizeof memory_.lengths, [&](uint32_t i) {
      memory_.lengths[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < Code::kMostSymbols ? 8 : 5;
    });
    return build_codes(Code::kMostSymbols, kMostDistances);
  }

  STOKER_SHARED bool build_codes(uint32_t literals, uint32_t distances) {
    return memory_.literals.build(team_, memory_.lengths, literals) &&
           (memory_.distances.build(team_, memory_.lengths + literals, distances) ||
            memory_.distances.is_trivial());
  }

  STOKER_SHARED bool read_codes() {
    constexpr uint32_t kLengthSymbols = 19;
    const uint32_t literals = 257 + take(at_, 5);
    const uint32_t distances = 1 + take(at_, 5);
    const uint32_t stated = 4 + take(at_, 4);
    if (literals > 286 || distances > 30) return false;
    team_.share(kLengthSymbols, [&](uint32_t i) {
      // They come as 16, 17, 18, 0, 8, and then outwards from there: 7, 9, 6, 10 and so on.
      const uint32_t symbol = i < 3 ? 16 + i : i == 3 ? 0 : i % 2 == 0 ? 6 + i / 2 : 9 - i / 2;
      memory_.lengths[symbol] = i < stated ? peek(at_ + 3 * i) & 7 : 0;
    });
    at_ += 3 * stated;
    if (!memory_.distances.build(team_, memory_.lengths, kLengthSymbols)) return false;
    team_.share(1, [&](uint32_t) { memory_.header_end = read_lengths(literals + distances); });
    at_ = memory_.header_end;
    return at_ < end_ && build_codes(literals, distances);
  }

  /// Returns where they end, which is past the stream if they are invalid.
  STOKER_SHARED uint32_t read_lengths(uint32_t count) const {
    uint32_t at = at_;
    uint8_t length = 0;
    for (uint32_t done = 0; done < count;) {
      const auto [symbol, bits] = memory_.distances.find(peek(at));
      at += bits;
      const uint32_t repeats = symbol < 16    ? 1
                               : symbol == 16 ? 3 + take(at, 2)
                               : symbol == 17 ? 3 + take(at, 3)
                                              : 11 + take(at, 7);
      if (repeats > count - done || (symbol == 16 && done == 0)) return UINT32_MAX;
      if (symbol != 16) length = static_cast<uint8_t>(symbol < 16 ? symbol : 0);
      for (const uint32_t end = done + repeats; done < end; ++done) memory_.lengths[done] = length;
    }
    return at;
  }

  STOKER_SHARED bool inflate_block() {
    pages::Chain<Parse, 8> chain(input_, at_, end_, {&memory_.literals, &memory_.distances},
                                 memory_.writer.chain);
    for (; chain.take_tile(); written_ += chain.length()) {
      if (chain.length() > size_ - written_ ||
          !writer_.write(chain, static_cast<int32_t>(written_), 0, chain.length()))
        return false;
    }
    at_ = chain.next() - Element::kEnd;
    return at_ <= end_;
  }

  const Team team_{pages::kThreads};
  const pages::TileWriter<8> writer_;
  const uint8_t* input_;
  uint8_t* output_;
  Memory& memory_;
  /// In bits of the input.
  uint32_t at_;
  uint32_t end_;
  uint32_t size_;
  uint32_t written_ = 0;
};

}  // namespace stoker::deflate
