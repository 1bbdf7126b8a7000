#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stoker {

/// What a loader plans to do. It goes by metadata, by a sample of page headers and images, and by
/// what the loader has read so far.
struct Explanation {
  /// Who does a step. With `kBoth`, it depends on the page or the image.
  enum class Place : uint8_t { kNowhere, kHost, kGpu, kBoth };

  /// One way of reading a column. Features that read it differently each have one.
  struct Column {
    std::string name;
    /// "values", "lengths", "presence", "ids" or "images".
    std::string read_as;
    /// Leaves out a Parquet dictionary's own page, which the host decompresses unless it is large.
    Place decompressed = Place::kHost;
    Place decoded = Place::kHost;
    /// Where its rows wait to be taken into batches.
    Place held = Place::kHost;
    /// Whether the GPU is given pages, or blocks of them, which `Stats::pages_on_gpu` counts.
    bool pages_on_gpu = false;
    /// Why the host does what a GPU might; empty if there is nothing to say.
    std::string note{};
  };

  struct Part {
    std::string name;
    uint64_t device_bytes = 0;
    uint64_t host_bytes = 0;
  };

  std::vector<Column> columns;

  /// The most that each part takes. On the CPU, all memory counts as the host's.
  std::vector<Part> memory{};
  uint64_t memory_limit = 0;
  uint64_t host_memory_limit = 0;
  /// The least `memory` that holds what is known of the data, with the default shuffle of that.
  uint64_t least_memory = 0;
  /// Whether there are strings, lists or images, whose rows may be far larger than their mean.
  bool least_memory_is_estimate = false;
  uint64_t threads = 0;
  uint64_t batches_ahead = 0;

  uint64_t rows = 0;
  /// The rows that are mixed at a time, the read streams that bring them, and the stretches of
  /// consecutive rows that an epoch's first window holds. All are 0 without shuffling.
  uint64_t shuffle_rows = 0;
  uint64_t read_streams = 0;
  uint64_t stretches = 0;
  /// If the shuffle is partial, the `memory` with which the default one would be complete.
  uint64_t uniform_memory = 0;
  /// About how many times an epoch reads the parts of the files that have its rows, at the most.
  double passes = 1;
  /// Whether the decoded rows stay in memory, so that later epochs read nothing.
  bool keeps_rows = false;

  /// What would make it faster, in whole sentences.
  std::vector<std::string> advice{};
};

}  // namespace stoker
