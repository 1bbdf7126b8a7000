#pragma once

#include <cstdint>
#include <vector>

#include "stoker/dataset.h"

namespace stoker {

/// The kinds of shuffle. The last only finishes the epoch of a state of version 1.
enum class Order : uint8_t { kWindows, kUniform, kVersion1 };

/// How rows are mixed: `window_rows` at a time, drawn from `places` read streams.
struct Geometry {
  uint64_t window_rows = 0;
  uint32_t places = 1;
  Order order = Order::kWindows;

  bool operator==(const Geometry&) const = default;
};

/// What to do with rows that do not fill a last step.
enum class Tail : uint8_t { kShort, kDrop, kPad };

/// How an epoch's rows are dealt into steps.
struct Batching {
  uint64_t batch_size = 1;
  uint32_t world_size = 1;
  Tail tail = Tail::kShort;

  bool operator==(const Batching&) const = default;
};

/// A point in the stream of batches. It is the same on every rank.
struct Position {
  uint64_t epoch = 0;
  /// The part of the epoch's order that is being dealt out: all of it, except after a resize.
  std::vector<Range> ranges;
  /// Steps of `ranges` already delivered.
  uint64_t step = 0;

  bool operator==(const Position&) const = default;
};

struct LoaderState {
  /// Changes whenever the meaning of a member does, the order for a given seed included.
  static constexpr int kVersion = 2;

  uint64_t fingerprint = 0;
  bool shuffle = false;
  uint64_t seed = 0;
  Geometry geometry;
  Batching batching;
  Position position;
};

}  // namespace stoker
