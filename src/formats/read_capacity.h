#pragma once

#include <algorithm>

#include "base/portable.h"
#include "base/replan_request.h"

namespace stoker {

/// The memory that reading one column takes.
struct ReadCapacity {
  /// For each cursor: the decoded dictionary, where the rows are, and page buffers on the host.
  uint64_t dictionary = 0;
  uint64_t pages = 0;
  /// For each thread: its input buffer, and the means to decompress a dictionary.
  uint64_t thread = 0;
  /// No dictionary is streamed, since the rows proved to take their entries out of order.
  bool keeps_all = false;
  /// One of up to so many bytes is streamed in any order, since there is no memory to keep it.
  uint64_t largest_reread = 0;

  void cover(const ReadCapacity& other) {
    dictionary = std::max(dictionary, other.dictionary);
    pages = std::max(pages, other.pages);
    thread = std::max(thread, other.thread);
    keeps_all |= other.keeps_all;
    largest_reread = std::max(largest_reread, other.largest_reread);
  }

  /// The margin keeps slowly growing pages from costing a restart each.
  ReadCapacity with_margin() const {
    return {dictionary / 8 * 9 + 8, pages / 8 * 9 + 8, thread / 8 * 9 + 8, keeps_all,
            largest_reread};
  }
};

/// A chunk turned out to need more than its column's read capacity.
struct ReadCapacityRequest : ReplanRequest {
  explicit ReadCapacityRequest(const ReadCapacity& needed, uint32_t whose = 0)
      : wanted(needed), input(whose) {}
  ReadCapacity wanted;
  uint32_t input;
};

/// What a column's dictionary is kept as.
struct ColumnUse {
  uint32_t value_bytes = 8;
  /// As its strings, rather than as a number for each.
  bool keeps_strings = false;
};

}  // namespace stoker
