#include "loader/window_queue.h"

#include <algorithm>
#include <numeric>

namespace stoker {

WindowQueue::WindowQueue(const Shape& shape, const EpochOrder& order,
                         const std::vector<Range>& positions, Estimate estimate)
    : shape_(shape),
      order_(order),
      estimate_(std::move(estimate)),
      unplanned_(positions.begin(), positions.end()) {
  std::deque<Range> left = unplanned_;
  for (uint64_t i = 0; shape.keeps_rows && i < shape.buffers && !left.empty(); ++i)
    take_window(order, left);
  shape_.keeps_rows &= left.empty();
}

WindowWork* WindowQueue::next_to_open() {
  if (std::exchange(is_reopening_, false)) return &windows_.front();
  if (unplanned_.empty() || windows_.size() == shape_.buffers) return nullptr;
  WindowWork& window = windows_.emplace_back();
  window.number = planned_++;
  window.buffer = static_cast<uint32_t>(window.number % shape_.buffers);
  window.positions = take_window(order_, unplanned_);
  return &window;
}

void WindowQueue::note_opened(WindowWork& window) {
  // Bundles are small enough to share out evenly, and large enough to be worth an upload.
  constexpr uint64_t kSmallestBundle = 32 * kKiB;
  constexpr uint64_t kLargestBundle = 768 * kKiB;
  window.is_open = true;
  window.costs = estimate_(window);
  const uint64_t total = std::reduce(window.costs.begin(), window.costs.end());
  window.bundle_cost = std::clamp(total / shape_.bundles, kSmallestBundle, kLargestBundle);
  window.cursors_left = window.costs.size();
  next_windows_.resize(window.costs.size());
  window.waiting.resize(window.costs.size());
  std::iota(window.waiting.begin(), window.waiting.end(), 0);
  // Large dictionaries go first, or the window would wait for them at its end.
  std::stable_partition(window.waiting.begin(), window.waiting.end(), [&](uint32_t cursor) {
    return shape_.together == 1 && window.costs[cursor] >= window.bundle_cost;
  });
}

WindowWork* WindowQueue::next_to_fill(std::vector<uint32_t>& cursors) {
  for (WindowWork& window : windows_) {
    if (window.failure) break;
    if (!window.is_open) continue;
    uint64_t cost = 0;
    std::erase_if(window.waiting, [&](uint32_t cursor) {
      // Cursors that are taken together are always ready together.
      const bool is_enough = cost >= window.bundle_cost && cursors.size() % shape_.together == 0;
      if (is_enough || next_windows_[cursor] != window.number) return false;
      cost += window.costs[cursor];
      cursors.push_back(cursor);
      return true;
    });
    if (!cursors.empty()) return &window;
  }
  return nullptr;
}

void WindowQueue::note_filled(WindowWork& window, const std::vector<uint32_t>& cursors) {
  for (const uint32_t cursor : cursors) ++next_windows_[cursor];
  window.cursors_left -= cursors.size();
}

WindowWork* WindowQueue::holding(uint64_t position) {
  for (WindowWork& window : windows_) {
    if (position < window.positions.end) return &window;
  }
  return nullptr;
}

void WindowQueue::retire_before(uint64_t position) {
  while (!shape_.keeps_rows && !windows_.empty() && windows_.front().positions.end <= position &&
         windows_.front().users == 0) {
    windows_.pop_front();
  }
}

bool WindowQueue::is_full() const {
  return unplanned_.empty() && std::ranges::all_of(windows_, &WindowWork::is_full);
}

bool WindowQueue::has_failed() const {
  return std::ranges::any_of(windows_,
                             [](const WindowWork& window) { return window.failure != nullptr; });
}

bool WindowQueue::holds(const std::vector<Range>& positions) const {
  return std::ranges::all_of(positions, [&](Range left) {
    for (const WindowWork& window : windows_) {
      if (window.positions.begin <= left.begin)
        left.begin = std::max(left.begin, window.positions.end);
    }
    return left.begin >= left.end;
  });
}

void WindowQueue::reopen() {
  windows_.front().is_open = false;
  windows_.front().is_kept = is_reopening_ = true;
  next_windows_.clear();
}

}  // namespace stoker
