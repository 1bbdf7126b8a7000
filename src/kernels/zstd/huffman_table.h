#pragma once

#include "kernels/zstd/fse.h"

// The prefix code of the literals (RFC 8878, section 4.2.1).
namespace stoker::pages::zstd {

/// Looked up by the next `depth` bits of a stream.
struct HuffmanTable {
  static constexpr uint32_t kDeepest = 11;

  uint32_t depth;
  /// The code's length in the low byte, and its symbol in the high one.
  uint16_t codes[1 << kDeepest];
  /// Four times the length. It is read for every bit, and a smaller table has fewer bank conflicts.
  uint8_t nibble_shifts[1 << kDeepest];
};

/// Lives in shared memory.
class HuffmanBuilder {
 public:
  /// Moves the start of `extent` past the description.
  STOKER_SHARED bool read(const Team& team, const uint8_t* input, Extent& extent,
                          HuffmanTable& table) {
    constexpr uint32_t kUncompressed = 128;
    const uint32_t header = input[extent.begin];
    const uint32_t begin = extent.begin + 1;
    const uint32_t count = header + 1 - kUncompressed;
    extent.begin = begin + (header < kUncompressed ? header : (count + 1) / 2);
    if (extent.begin > extent.end) return false;
    if (header < kUncompressed) {
      if (!inflate_weights(team, input, {begin, extent.begin})) return false;
    } else {
      team.share(count, [&](uint32_t i) {
        weights_[i] = input[begin + i / 2] >> (i % 2 == 0 ? 4 : 0) & 15;
        if (i == 0) last_ = count;
      });
    }
    return build(team, table);
  }

 private:
  static constexpr uint32_t kSymbols = 256;
  static constexpr uint32_t kWeights = HuffmanTable::kDeepest + 1;
  static constexpr uint32_t kMostLog = 6;
  static_assert(kSymbols <= kBlockThreads);

  struct alignas(8) State {
    /// How many bits choose the next state.
    STOKER_SHARED uint32_t width() const { return fields % 32; }
    /// Takes them from the top of `bits`.
    STOKER_SHARED uint32_t next(uint32_t bits) const { return shift_up(bits, prefix, fields); }

    /// The width in the low byte, and the weight above it.
    uint32_t fields;
    uint32_t prefix;
  };

  STOKER_SHARED bool inflate_weights(const Team& team, const uint8_t* input, Extent extent) {
    if (!team.all([&](uint32_t thread) {
          return thread > 0 || fse_.read(input, extent, kWeights, kMostLog);
        })) {
      return false;
    }
    fse_.build(team, [&](uint32_t state, uint32_t weight, uint32_t width, uint32_t prefix) {
      states_[state] = {weight << 8 | width, prefix};
    });
    return team.all([&](uint32_t thread) {
      return thread > 0 || walk_weights(input, {fse_.end(), extent.end});
    });
  }

  /// Two states take turns until one runs out of bits. The other then gives a last weight.
  STOKER_SHARED bool walk_weights(const uint8_t* input, Extent extent) {
    Stream stream{};
    if (!stream.open(input, extent)) return false;
    BackwardReader reader(input, stream.top);
    State even = states_[reader.take(fse_.log())];
    State odd = states_[reader.take(fse_.log())];
    uint32_t count = 0;
    bool even_fits = false;
    for (; reader.position() >= stream.bottom && count < kSymbols; count += 2) {
      store(weights_ + count, static_cast<uint16_t>(even.fields >> 8 | (odd.fields & 0xff00)));
      const uint32_t bits = reader.peek();
      even_fits = static_cast<uint32_t>(reader.position() - stream.bottom) >= even.width();
      reader.skip(even.width() + odd.width());
      odd = states_[odd.next(bits << even.width())];
      even = states_[even.next(bits)];
    }
    weights_[count] = static_cast<uint8_t>(even.fields >> 8);
    last_ = count + even_fits;
    return count > 0 && last_ < kSymbols;
  }

  STOKER_SHARED bool build(const Team& team, HuffmanTable& table) {
    NumberSet::clear(team, symbols_of_, kWeights);
    if (!team.all([&](uint32_t symbol) {
          if (symbol >= last_) return true;
          if (weights_[symbol] < kWeights) symbols_of_[weights_[symbol]].add(symbol);
          return weights_[symbol] < kWeights;
        })) {
      return false;
    }
    team.share(kWeights,
               [&](uint32_t weight) { counts_[weight] = symbols_of_[weight].count_below(last_); });
    if (!team.all([&](uint32_t thread) { return thread > 0 || complete(table); })) return false;
    team.share(last_ + 1, [&](uint32_t symbol) {
      const uint32_t weight = weights_[symbol];
      if (weight == 0) return;
      sorted_[first_symbols_[weight] + symbols_of_[weight].count_below(symbol)] =
          static_cast<uint8_t>(symbol);
    });
    team.share(1 << table.depth, [&](uint32_t cell) {
      const uint32_t weight =
          1 + find_last_within(kWeights - 1, cell, [&](uint32_t i) { return first_cells_[i + 1]; });
      const uint32_t rank = (cell - first_cells_[weight]) >> (weight - 1);
      const uint32_t length = table.depth + 1 - weight;
      table.codes[cell] =
          static_cast<uint16_t>(sorted_[first_symbols_[weight] + rank] << 8 | length);
      table.nibble_shifts[cell] = static_cast<uint8_t>(4 * length);
    });
    return true;
  }

  /// Gives the last symbol the weight that fills the table, and lays the table out.
  STOKER_SHARED bool complete(HuffmanTable& table) {
    uint32_t cells = 0;
    for (uint32_t weight = 1; weight < kWeights; ++weight) cells += counts_[weight] << (weight - 1);
    if (cells == 0 || cells >= 1 << HuffmanTable::kDeepest) return false;
    table.depth = highest_bit(cells) + 1;
    const uint32_t missing = (1 << table.depth) - cells;
    weights_[last_] = static_cast<uint8_t>(highest_bit(missing) + 1);
    ++counts_[weights_[last_]];
    cells = 0;
    for (uint32_t weight = 1, symbols = 0; weight < kWeights; ++weight) {
      const uint32_t count = counts_[weight];
      first_cells_[weight] = cells;
      first_symbols_[weight] = symbols;
      cells += count << (weight - 1);
      symbols += count;
    }
    return count_ones(missing) == 1 && counts_[1] > 0;
  }

  FseBuilder fse_;
  State states_[1 << kMostLog];
  /// The symbol whose weight is not stored.
  uint32_t last_;
  alignas(uint16_t) uint8_t weights_[kSymbols + 1];
  /// By weight.
  NumberSet symbols_of_[kWeights];
  uint32_t counts_[kWeights];
  uint32_t first_cells_[kWeights];
  uint32_t first_symbols_[kWeights];
  /// The symbols in the order of their codes.
  uint8_t sorted_[kSymbols];
};

}  // namespace stoker::pages::zstd
