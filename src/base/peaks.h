#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace stoker {

/// The largest sums that a series of sizes has over blocks of 1, 2, 4 and so on of them. In little
/// memory, they bound the sum of any part of it.
class Peaks {
 public:
  void add(uint64_t size);
  /// Ends the open blocks, so that the next size begins one at every scale.
  void cut();
  /// Both must have been cut. The order of merging does not change the bounds.
  void merge(const Peaks& other);

  /// No `count` sizes sum to more, if they touch at most `spare` blocks beyond those that they
  /// would fill. Consecutive ones touch two; one, if they begin at a cut.
  uint64_t bound(uint64_t count, uint64_t spare) const;

 private:
  struct Scale {
    void offer(uint64_t sum);
    void prune();
    uint64_t sum_of_largest(uint64_t blocks) const;

    std::vector<uint64_t> largest;
    /// No block that `largest` leaves out has more.
    uint64_t floor = 0;
    /// The first half of a block of the next scale.
    uint64_t waiting = 0;
  };

  std::array<Scale, 32> scales_;
  uint64_t since_cut_ = 0;
  uint64_t total_ = 0;
};

}  // namespace stoker
