#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include "formats/whole_page.h"

// A cursor overwrites its dictionary and its kept page as it goes, but a GPU works on many of its
// tasks at once. So a launch is made of phases, each with steps in a fixed order, and a task waits
// for the next phase only if that order would not serve it.
namespace stoker {

enum class PhaseStep : uint8_t {
  kDictionaryPages,
  kDictionaries,
  kSlices,
  kPickedSlices,
  kPageRows,
  kKeeping
};

/// The steps that have work.
class PhaseSet {
 public:
  static constexpr uint32_t kPhases = 8;

  void add(uint32_t phase, PhaseStep step) { bits_ |= bit(phase, step); }
  void add(PhaseSet other) { bits_ |= other.bits_; }
  bool has(uint32_t phase, PhaseStep step) const { return (bits_ & bit(phase, step)) != 0; }

 private:
  static uint64_t bit(uint32_t phase, PhaseStep step) {
    return uint64_t{1} << (8 * phase + static_cast<uint32_t>(step));
  }

  uint64_t bits_ = 0;
};

/// Gives one cursor's tasks their phases. A task that returns the count to phase 0 needs a new
/// launch.
class PhaseCounter {
 public:
  uint8_t phase() const { return phase_; }

  void add_slice() { is_used_ = true; }
  /// These return whether a new launch is needed.
  bool begin_dictionary() { return use(is_used_); }
  bool add_page_rows(PageRows::Origin origin) {
    if (origin == PageRows::Origin::kDictionary) return begin_dictionary();
    const bool needs_launch = use(has_kept_ && origin != PageRows::Origin::kNew);
    has_kept_ |= origin == PageRows::Origin::kNewToKeep;
    return needs_launch;
  }

 private:
  bool use(bool needs_next) {
    is_used_ = true;
    if (!needs_next) return false;
    has_kept_ = false;
    phase_ = (phase_ + 1) % PhaseSet::kPhases;
    return phase_ == 0;
  }

  uint8_t phase_ = 0;
  bool is_used_ = false;
  bool has_kept_ = false;
};

}  // namespace stoker
