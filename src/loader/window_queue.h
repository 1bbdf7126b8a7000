#pragma once

#include <deque>
#include <exception>
#include <functional>

#include "loader/sources/open_source.h"

namespace stoker {

/// A window on its way through one of the window buffers.
struct WindowWork : Window {
  bool is_full() const { return is_open && cursors_left == 0; }

  bool is_open = false;
  /// Cursors that have yet to be given out, and what each will cost.
  std::vector<uint32_t> waiting{};
  std::vector<uint64_t> costs{};
  uint64_t bundle_cost = 0;
  size_t cursors_left = 0;
  /// The tasks that are taking rows from it.
  uint32_t users = 0;
  std::exception_ptr failure{};
};

/// Decides how the windows for some positions of an order are filled, for any consumer. A window is
/// opened once a buffer is free, filled by bundles of cursors, and retired when the consumer has
/// moved past it. A cursor takes the windows in order. Not thread-safe.
class WindowQueue {
 public:
  struct Shape {
    uint64_t buffers = 1;
    /// How many bundles a window's work should make.
    uint64_t bundles = 1;
    /// A bundle has a multiple of so many consecutive cursors.
    uint32_t together = 1;
    /// Whether no window is retired, provided that there are buffers for all.
    bool keeps_rows = false;
  };
  using Estimate = std::function<std::vector<uint64_t>(const Window&)>;

  WindowQueue(const Shape& shape, const EpochOrder& order, const std::vector<Range>& positions,
              Estimate estimate);

  /// The `next_` functions return null if there is none. `next_to_fill` sets the cursors.
  WindowWork* next_to_open();
  /// Once it has its plan.
  void note_opened(WindowWork& window);
  WindowWork* next_to_fill(std::vector<uint32_t>& cursors);
  void note_filled(WindowWork& window, const std::vector<uint32_t>& cursors);

  /// The window that holds a position, if it has been planned.
  WindowWork* holding(uint64_t position);
  /// Frees the buffers of the unused windows that end before a position.
  void retire_before(uint64_t position);

  bool keeps_rows() const { return shape_.keeps_rows; }
  /// Whether all the windows are there, and full.
  bool is_full() const;
  bool has_failed() const;
  /// Whether the windows have all of some positions.
  bool holds(const std::vector<Range>& positions) const;
  /// Has the one full window opened and filled again, as a kept one.
  void reopen();

 private:
  Shape shape_;
  const EpochOrder& order_;
  Estimate estimate_;
  std::deque<Range> unplanned_;
  std::deque<WindowWork> windows_;
  uint64_t planned_ = 0;
  bool is_reopening_ = false;
  /// The number of the window that each cursor reads next.
  std::vector<uint64_t> next_windows_;
};

}  // namespace stoker
