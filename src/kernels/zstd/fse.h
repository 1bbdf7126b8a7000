#pragma once

#include "kernels/zstd/bits.h"

// Decoding tables for finite state entropy (RFC 8878, section 4.1).
namespace stoker::pages::zstd {

/// Lives in shared memory. One thread gives it a distribution, and the team then builds the table.
class FseBuilder {
 public:
  static constexpr uint32_t kMostStates = 512;
  static_assert(kMostStates <= 32 * NumberSet::kWords);

  STOKER_SHARED bool read(const uint8_t* input, Extent extent, uint32_t symbols,
                          uint32_t most_log) {
    uint32_t at = 8 * extent.begin;
    const auto peek = [&] { return bits_at(input, std::min(at, 8 * extent.end)); };
    const uint32_t log = low_bits(peek(), 4) + 5;
    at += 4;
    uint32_t absent = 0;
    const auto read_value = [&](uint32_t states_left) {
      if (absent > 0) {
        --absent;
        return uint32_t{kAbsent};
      }
      const uint32_t bits = peek();
      const uint32_t width = highest_bit(states_left + 1);
      const uint32_t long_values = states_left + 2 - (1 << width);
      uint32_t value = low_bits(bits, width);
      const bool is_long = value + long_values >= 1U << width;
      if (is_long) value += (bits >> width & 1) * long_values;
      at += width + is_long;
      for (uint32_t run = 3; value == kAbsent && run == 3 && absent < symbols; at += 2) {
        run = low_bits(peek(), 2);
        absent += run;
      }
      return value;
    };
    if (log > most_log || !tally(log, symbols, read_value)) return false;
    end_ = (at + 7) / 8;
    return end_ <= extent.end;
  }

  /// Each digit is a symbol's probability plus one.
  STOKER_SHARED bool preset(const char* digits, uint32_t log) {
    return tally(log, kMostSymbols, [&](uint32_t) { return *digits++ - '0'; });
  }

  STOKER_SHARED bool only(uint32_t symbol, uint32_t symbols) {
    return tally(0, symbols, [&](uint32_t) { return kAbsent + (symbol-- == 0); });
  }

  STOKER_SHARED uint32_t log() const { return log_; }
  /// The byte after those that `read` took.
  STOKER_SHARED uint32_t end() const { return end_; }

  /// Calls `put(state, symbol, width, prefix)`. The next state is the prefix and so many more bits.
  template <class Put>
  STOKER_SHARED void build(const Team& team, Put put) {
    const uint32_t size = 1 << log_;
    const uint32_t common = firsts_[symbol_count_];
    const auto visited = [&](uint32_t visit) {
      return visit * (size / 2 + size / 8 + 3) & (size - 1);
    };
    NumberSet& skipped_visits = states_of_[symbol_count_];
    NumberSet::clear(team, states_of_, symbol_count_ + 1);
    team.share(size, [&](uint32_t visit) {
      if (visited(visit) >= common) skipped_visits.add(visit);
    });
    team.share(size, [&](uint32_t visit) {
      const uint32_t state = visited(visit);
      symbols_[state] = static_cast<uint8_t>(
          state >= common
              ? rare_[size - 1 - state]
              : find_last_within(symbol_count_, visit - skipped_visits.count_below(visit),
                                 [&](uint32_t symbol) { return firsts_[symbol]; }));
      states_of_[symbols_[state]].add(state);
    });
    team.share(size, [&](uint32_t state) {
      const uint32_t symbol = symbols_[state];
      const uint32_t probability = std::max(firsts_[symbol + 1] - firsts_[symbol], 1);
      const uint32_t number = probability + states_of_[symbol].count_below(state);
      const uint32_t top = highest_bit(number);
      put(state, symbol, log_ - top, low_bits(number, top));
    });
  }

 private:
  static constexpr uint32_t kMostSymbols = 53;
  /// Values for a symbol: one that has a single state, at the table's end, and one that has none.
  static constexpr uint32_t kRare = 0;
  static constexpr uint32_t kAbsent = 1;

  template <class NextValue>
  STOKER_SHARED bool tally(uint32_t log, uint32_t symbols, NextValue next_value) {
    const uint32_t size = 1 << log;
    uint32_t symbol = 0;
    uint32_t common = 0;
    uint32_t rare = 0;
    for (; common + rare < size && symbol < symbols; ++symbol) {
      const uint32_t value = next_value(size - common - rare);
      firsts_[symbol] = static_cast<uint16_t>(common);
      rare_[rare] = static_cast<uint8_t>(symbol);
      rare += value == kRare;
      common += value == kRare ? 0 : value - kAbsent;
    }
    firsts_[symbol] = static_cast<uint16_t>(common);
    symbol_count_ = symbol;
    log_ = log;
    return common + rare == size;
  }

  uint32_t log_;
  uint32_t end_;
  uint32_t symbol_count_;
  /// How many states the symbols before each have, not counting the rare ones.
  uint16_t firsts_[kMostSymbols + 1];
  uint8_t rare_[kMostSymbols];
  uint8_t symbols_[kMostStates];
  NumberSet states_of_[kMostSymbols + 1];
};

}  // namespace stoker::pages::zstd
