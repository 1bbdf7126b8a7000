#pragma once

#include "base/ranges.h"

// How a shuffle divides the places of an epoch among its read streams. Each function takes
// `segments` that cover the places in order, and gives stream `i` `dealt(places, i, count)` of
// them. Where the files cannot seek, a segment is a whole file and is not cut.
namespace stoker {

/// How many of the first `positions` go to one of `count` streams that are dealt them in turn.
inline uint64_t dealt(uint64_t positions, uint32_t stream, uint32_t count) {
  return (positions + count - 1 - stream) / count;
}

/// The places are joined in a ring and cut into equal arcs from a random point, so that every
/// window draws on all parts of sorted data. A stream reads the runs of its arc in a random order,
/// from a random start, so that other rows meet in each epoch.
std::vector<RangeSequence> make_read_streams(const std::vector<Range>& segments, bool can_seek,
                                             uint32_t count, uint64_t key);

/// For states of version 1: all the runs are permuted, and that ring is cut into arcs.
std::vector<RangeSequence> make_version_1_read_streams(const std::vector<Range>& segments,
                                                       bool can_seek, uint32_t count, uint64_t key);

}  // namespace stoker
