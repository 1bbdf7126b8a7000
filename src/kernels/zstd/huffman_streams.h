#pragma once

#include "kernels/zstd/huffman_table.h"

// Huffman-coded literals (RFC 8878, section 4.2.2). Each stream is cut into slices, one a thread.
// Codes of nearly equal length do not recover from a wrong guess at where one starts, so a thread
// finds where a walk would leave its slice for every way of entering it.
namespace stoker::pages::zstd {

/// Lives in shared memory.
class HuffmanStreams {
 public:
  /// Returns whether the streams, one or four, hold exactly `count` symbols.
  STOKER_SHARED bool decode(const Team& team, const uint8_t* input, Extent extent, bool is_split,
                            const HuffmanTable& table, uint8_t* output, uint32_t count) {
    if (count < (is_split ? 6 : 1) || !team.all([&](uint32_t thread) {
          return thread >= kStreams || open(input, extent, is_split, thread);
        })) {
      return false;
    }
    team.each([&](uint32_t thread) { exits_[thread] = find_exits(input, table, thread); });
    if (!team.all([&](uint32_t thread) { return measure(input, table, thread); })) return false;
    team.sum_up(ends_, spare_);
    const uint32_t each = is_split ? (count + 3) / 4 : count;
    for (uint32_t i = 1; i <= kStreams; ++i) {
      if (ends_[i * kSlices - 1] != std::min(i * each, count)) return false;
    }
    team.each([&](uint32_t thread) { write(input, table, output, thread); });
    return true;
  }

 private:
  static constexpr uint32_t kStreams = 4;
  static constexpr uint32_t kSlices = kBlockThreads / kStreams;

  STOKER_SHARED bool open(const uint8_t* input, Extent extent, bool is_split, uint32_t stream) {
    streams_[stream] = {};
    if (!is_split) return stream > 0 || streams_[0].open(input, extent);
    Extent part{0, extent.begin + 2 * (kStreams - 1)};
    for (uint32_t i = 0; i <= stream; ++i) {
      const uint32_t size = low_bits(bits_at(input, 8 * (extent.begin + 2 * i)), 16);
      part = {part.end, i + 1 < kStreams ? part.end + size : extent.end};
    }
    return part.end <= extent.end && streams_[stream].open(input, part);
  }

  /// Whole words, counted from the stream's top, so the last ones reach below its bottom.
  STOKER_SHARED Stream slice_of(uint32_t thread) const {
    const Stream stream = streams_[thread / kSlices];
    const int32_t bits = ((stream.top - stream.bottom) / int32_t{32 * kSlices} + 1) * 32;
    const int32_t top = stream.top - static_cast<int32_t>(thread % kSlices) * bits;
    return {top - bits, top};
  }

  /// Nibble `n + 1` says how far below the slice a walk stops that starts `n` bits into it. Going
  /// up from the bottom, each bit's answer is that of the bit a code's length below.
  STOKER_SHARED uint64_t find_exits(const uint8_t* input, const HuffmanTable& table,
                                    uint32_t thread) const {
    const Stream slice = slice_of(thread);
    if (slice.bottom <= streams_[thread / kSlices].bottom) return 0;
    // In halves, as the compiler makes more instructions of a whole.
    uint32_t near = 0x65432100;
    uint32_t far = 0xa987;
    const auto exits = [&] { return uint64_t{far} << 32 | near; };
    const uint32_t mask = (1 << table.depth) - 1;
    const uint32_t first = slice.bottom + 1 - table.depth;
    uint32_t index = first / 32 + 1;
    uint32_t low = bits_at(input, first);
    uint32_t word = word_at(input, index);
    uint32_t ahead = word_at(input, ++index);
    for (int32_t at = slice.bottom; at < slice.top; at += 32) {
      const uint32_t high = shift_down(word, ahead, first);
      word = ahead;
      ahead = word_at(input, ++index);
      STOKER_UNROLL
      for (uint32_t i = 0; i < 32; ++i) {
        const uint32_t shift = table.nibble_shifts[shift_down(low, high, i) & mask];
        near |= static_cast<uint32_t>(exits() >> shift) & 15;
        far = shift_up(near, far, 4);
        near <<= 4;
      }
      low = high;
    }
    return exits();
  }

  /// Finds the slice's first code and counts its codes. The stream's last must end at its bottom.
  STOKER_SHARED bool measure(const uint8_t* input, const HuffmanTable& table, uint32_t thread) {
    const Stream slice = slice_of(thread);
    const int32_t bottom = streams_[thread / kSlices].bottom;
    ends_[thread] = 0;
    if (slice.top <= bottom) return true;
    uint32_t entry = 0;
    for (uint32_t i = thread - thread % kSlices; i < thread; ++i)
      entry = exits_[i] >> 4 >> 4 * entry & 15;
    starts_[thread] = slice.top - static_cast<int32_t>(entry);
    BackwardReader reader(input, starts_[thread]);
    const uint32_t unused = 32 - table.depth;
    uint32_t count = 0;
    for (const int32_t stop = std::max(slice.bottom, bottom); reader.position() > stop; ++count)
      reader.skip(table.nibble_shifts[reader.peek() >> unused] / 4);
    ends_[thread] = count;
    return reader.position() >= bottom;
  }

  STOKER_SHARED void write(const uint8_t* input, const HuffmanTable& table, uint8_t* output,
                           uint32_t thread) const {
    uint8_t* at = output + (thread > 0 ? ends_[thread - 1] : 0);
    uint32_t left = static_cast<uint32_t>(output + ends_[thread] - at);
    if (left == 0) return;
    BackwardReader reader(input, starts_[thread]);
    const uint32_t unused = 32 - table.depth;
    const auto take_one = [&] {
      const uint32_t code = table.codes[reader.peek() >> unused];
      reader.skip(code & 0xff);
      return static_cast<uint8_t>(code >> 8);
    };
    const auto take_two = [&] {
      const uint32_t bits = reader.peek();
      const uint32_t one = table.codes[bits >> unused];
      const uint32_t other = table.codes[bits << one % 32 >> unused];
      reader.skip((one + other) & 0xff);
      return one >> 8 | (other & 0xff00);
    };
    // The threads' stores are far apart, so each costs a transaction whatever its size.
    for (; left > 0 && reinterpret_cast<uintptr_t>(at) % 4 != 0; --left) *at++ = take_one();
    for (; left >= 4; left -= 4, at += 4) {
      const uint32_t low = take_two();
      store(at, low | take_two() << 16);
    }
    for (; left > 0; --left) *at++ = take_one();
  }

  Stream streams_[kStreams];
  /// For each slice: see `find_exits`, the top of its first code, and the symbols up to its end.
  uint64_t exits_[kBlockThreads];
  int32_t starts_[kBlockThreads];
  uint32_t ends_[kBlockThreads];
  uint32_t spare_[kBlockThreads];
};

}  // namespace stoker::pages::zstd
