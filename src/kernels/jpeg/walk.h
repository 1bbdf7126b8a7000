#pragma once

#include "kernels/jpeg/task.h"

// Following a stream's symbols, from a place that is known or only guessed.
namespace stoker::jpeg {

/// All that a decoder has to know to go on from between two symbols.
struct alignas(8) Place {
  STOKER_SHARED bool operator==(const Place& other) const {
    return bit == other.bit && mcu_block == other.mcu_block && coefficient == other.coefficient;
  }

  uint32_t bit;
  /// The block's number, modulo `Task::table_period`.
  uint16_t mcu_block;
  uint16_t coefficient;
};

/// Notes only how many blocks end.
struct BlockCounter {
  STOKER_SHARED void start_segment(uint32_t /*segment*/) {}
  STOKER_SHARED void see(Symbol /*symbol*/, uint32_t /*window*/, bool /*is_dc*/, uint32_t /*end*/) {
  }
  STOKER_SHARED void end_segment(uint32_t /*segment*/) {}

  uint32_t block = 0;
};

/// Notes each block's start, and the difference of its DC coefficient from the one before.
class BlockRecorder {
 public:
  STOKER_SHARED BlockRecorder(const Task& task, uint32_t first_block)
      : block(first_block), task_(task), starts_(task.block_starts), dcs_(task.block_dcs) {}

  STOKER_SHARED void start_segment(uint32_t segment) {
    end_block_ = std::min((segment + 1) * task_.segment_mcus, task_.mcus()) * task_.mcu_blocks;
  }

  /// What follows a segment's last block is padding.
  STOKER_SHARED void see(Symbol symbol, uint32_t window, bool is_dc, uint32_t end) {
    if (block >= end_block_) return;
    is_sound &= symbol.step() != Symbol::kBadCode;
    if (!is_dc) return;
    starts_[block] = end;
    dcs_[block] = static_cast<uint16_t>(symbol.value(window));
  }

  STOKER_SHARED void end_segment(uint32_t segment) {
    is_sound &= segment + 1 < task_.segments ? block == end_block_ : block >= end_block_;
  }

  uint32_t block;
  bool is_sound = true;

 private:
  const Task& task_;
  uint32_t* starts_;
  uint16_t* dcs_;
  uint32_t end_block_ = 0;
};

STOKER_SHARED uint32_t segment_at(const Task& task, uint32_t bit) {
  uint32_t low = 0;
  for (uint32_t high = task.segments - 1; low < high;) {
    const uint32_t middle = (low + high) / 2;
    if (task.segment_ends[middle] > bit) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

/// Goes over the symbols that start before bit `end`, and returns the place after them. `tables`
/// are each component's for DC and for AC. Any bits at all can be followed.
template <class Visitor>
STOKER_SHARED Place walk(const Task& task, const HuffmanTable* tables, Place place, uint32_t end,
                         Visitor& visitor) {
  const uint32_t components = task.block_components;
  const uint32_t last_shift = 2 * (task.table_period - 1);
  for (uint32_t segment = segment_at(task, place.bit); place.bit < end; ++segment) {
    const uint32_t segment_end = task.segment_ends[segment];
    const uint32_t stop = std::min(end, segment_end);
    visitor.start_segment(segment);
    BitReader reader(task.stream, place.bit);
    uint32_t shift = 2 * place.mcu_block;
    uint32_t coefficient = place.coefficient;
    const HuffmanTable* pair = tables + 2 * (components >> shift & 3);
    do {
      const uint32_t window = reader.peek();
      const Symbol symbol = (coefficient == 0 ? pair : pair + 1)->find(window);
      reader.skip(symbol.bits());
      visitor.see(symbol, window, coefficient == 0, reader.position());
      coefficient += symbol.step();
      if (coefficient >= kCoefficients) {
        coefficient = 0;
        ++visitor.block;
        shift = shift == last_shift ? 0 : shift + 2;
        pair = tables + 2 * (components >> shift & 3);
      }
    } while (reader.position() < stop);
    if (reader.position() < segment_end) {
      return {reader.position(), static_cast<uint16_t>(shift / 2),
              static_cast<uint16_t>(coefficient)};
    }
    // A symbol that runs past the segment's end is padding, and so ends no block.
    if (reader.position() > segment_end && coefficient == 0) --visitor.block;
    visitor.end_segment(segment);
    place = {segment_end, 0, 0};
  }
  return place;
}

}  // namespace stoker::jpeg
