#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "formats/whole_page.h"

// A cursor overwrites its dictionary and its kept page as it goes, but a GPU works on many of its
// tasks at once. So a launch is made of waves, each with steps in a fixed order, and a task waits
// for the next wave only if that order would not serve it.
namespace stoker {

enum class WaveStep : uint8_t { kDictionaries, kPieces, kPageRows, kKeeping };

/// The steps that have work.
class WaveSet {
 public:
  static constexpr uint32_t kWaves = 8;

  void add(uint32_t wave, WaveStep step) { bits_ |= bit(wave, step); }
  void add(WaveSet other) { bits_ |= other.bits_; }
  bool has(uint32_t wave, WaveStep step) const { return (bits_ & bit(wave, step)) != 0; }

 private:
  static uint32_t bit(uint32_t wave, WaveStep step) {
    return 1U << (4 * wave + static_cast<uint32_t>(step));
  }

  uint32_t bits_ = 0;
};

/// Gives one cursor's tasks their waves. A task that returns the count to wave 0 needs a new
/// launch.
class WaveCounter {
 public:
  uint8_t wave() const { return wave_; }

  void add_piece() { is_used_ = true; }
  /// These return whether a new launch is needed.
  bool begin_dictionary() { return use(is_used_); }
  bool add_page_rows(PageRows::Origin origin) {
    const bool needs_launch = use(has_kept_ && origin != PageRows::Origin::kNew);
    has_kept_ |= origin == PageRows::Origin::kNewToKeep;
    return needs_launch;
  }

 private:
  bool use(bool needs_next) {
    is_used_ = true;
    if (!needs_next) return false;
    has_kept_ = false;
    wave_ = (wave_ + 1) % WaveSet::kWaves;
    return wave_ == 0;
  }

  uint8_t wave_ = 0;
  bool is_used_ = false;
  bool has_kept_ = false;
};

}  // namespace stoker
