#pragma once

#include <functional>
#include <vector>

#include "base/portable.h"

namespace stoker {

/// What a budget is spent on. Each starts at the least that works.
struct Sizes {
  uint64_t workers = 1;
  uint64_t windows = 1;
  uint64_t window_rows = 1;
  /// If they are fewer than the shuffle's, each reads several of those, and pages are read again.
  uint64_t read_streams = 1;
  uint64_t batch_buffers = 2;
  uint64_t batches_per_buffer = 1;
  uint64_t fetch_capacity = 0;

  // For tables. The first six are as in a `BackendShape`.
  uint64_t buffering = 0;
  uint64_t device_staging_mib = 0;
  /// 1 for small pages, and 2 for large ones too.
  uint64_t takes_pages = 0;
  uint64_t overlaps = 0;
  uint64_t whole_columns = 0;
  uint64_t vocabulary_capacity = 0;
  uint64_t most_subranges = 1;
  /// The inputs that have a dictionary and a page in memory at once.
  uint64_t open_columns = 1;
  /// Whether the windows hold all of a rank's rows at once, and so serve later epochs too.
  bool keeps_rows = false;

  // For images.
  /// The most that a thread takes at a time.
  uint64_t task_images = 1;
  /// The calls to a GPU's decoder that may be in flight, and the longest side that it takes.
  uint64_t decoders = 0;
  uint64_t decoder_side = 0;
  /// For decoding large ones on the host.
  uint64_t decode_capacity = 0;
};

/// From what helps speed most to what helps it least.
enum class Priority : uint8_t {
  kFirstRows,
  kSecondThread,
  kDecoding,
  kSecondWindow,
  kThirdBatch,
  kMoreDecoders,
  kThreads,
  kShortcuts,
  kFewerLaunches,
  kOverlap,
  kFourthBatch,
  kLargerBuffers,
  kSpare,
};

/// A part of a pipeline asks for one of the sizes to be raised. How far is useful may depend on
/// what the claims before it were given.
struct Claim {
  using Size = uint64_t Sizes::*;
  using Useful = std::function<uint64_t(const Sizes&)>;

  Claim(Priority its_priority, Size its_size, Useful goal)
      : priority(its_priority), size(its_size), useful(std::move(goal)) {}
  Claim(Priority its_priority, Size its_size, uint64_t goal)
      : Claim(its_priority, its_size, [goal](const Sizes& /*sizes*/) { return goal; }) {}

  Priority priority;
  Size size;
  Useful useful;
};

/// Takes the claims by priority, and then in order. Each is raised in steps, for as long as `fits`
/// accepts the result.
Sizes divide_budget(Sizes least, std::vector<Claim> claims,
                    const std::function<bool(const Sizes&)>& fits);

}  // namespace stoker
