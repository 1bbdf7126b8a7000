#pragma once

#include <deque>
#include <exception>
#include <optional>
#include <vector>

#include "loader/slab_store.h"
#include "loader/tables/lane_reader.h"
#include "plan/share.h"

namespace stoker {

/// A window on its way through one of the window buffers.
struct WindowWork {
  uint64_t number = 0;
  uint32_t buffer = 0;
  WindowPlan plan;
  bool is_open = false;
  /// Cursors that have yet to be given out, and what each will cost.
  std::vector<uint32_t> waiting;
  std::vector<uint64_t> costs;
  uint64_t bundle_cost = 0;
  uint32_t cursors_left = 0;
  uint32_t gathers_running = 0;
  std::exception_ptr failure;
};

/// A slab on its way to the caller.
struct SlabWork {
  Block block;
  uint32_t slot = 0;
  uint64_t first_step = 0;
  uint64_t batches = 0;
  uint64_t batch_rows = 0;  // That each has room for.
  uint32_t gathers_running = 0;
  /// Every row has been given to a gather; then, all its work is with the back end.
  bool is_assigned = false;
  bool is_finished = false;
  /// Where its ragged tensors are, and the items of each tensor; or why they could not be laid out.
  uint8_t* lists = nullptr;
  std::vector<uint64_t> list_items{};
  std::exception_ptr failure{};
};

struct Task {
  enum class Kind : uint8_t { kOpenWindow, kDecode, kGather, kFinishSlab };

  Kind kind = Kind::kOpenWindow;
  WindowWork* window = nullptr;
  SlabWork* slab = nullptr;
  std::vector<uint32_t> cursors{};
  Gather gather{};
};

/// Decides what may be done next in a pipeline, and does none of it. Needs the store's lock.
///
/// A window is opened once a buffer is free, decoded by bundles of cursors, gathered from in order,
/// and retired. A cursor takes the windows in order.
class Dispatcher {
 public:
  Dispatcher(const Layout& layout, const EpochOrder& order, const Share& share, uint64_t first_step,
             const Program& program, uint64_t rows_in_gather, LaneReader& reader, SlabStore& store);

  /// Work nearest the caller comes first.
  std::optional<Task> next();
  /// Returns the task, if any, that the same thread must do next.
  std::optional<Task> complete(const Task& task);
  /// For a decode or the finishing of a slab that threw. The batches before are still made.
  static void fail(const Task& task, const std::exception_ptr& failure);

  /// In order. The caller takes finished slabs off the front.
  std::deque<SlabWork>& slabs() { return slabs_; }
  /// What keeps the front slab from ever being finished, if anything.
  std::exception_ptr obstacle();

 private:
  std::optional<Task> next_gather();
  std::optional<Task> next_window();
  std::optional<Task> next_decode();
  SlabWork* slab_to_fill();
  uint64_t slab_rows(const SlabWork& slab) const;
  /// The window that holds the next row to gather, if it has been planned.
  WindowWork* current_window();
  void retire_windows();

  const Layout& layout_;
  const EpochOrder& order_;
  const Share& share_;
  const Program& program_;
  uint64_t rows_in_gather_;
  LaneReader& reader_;
  SlabStore& store_;

  std::deque<Range> unplanned_;
  std::deque<WindowWork> windows_;
  uint64_t windows_planned_ = 0;
  std::vector<uint64_t> cursor_windows_;  // The number of the window that each reads next.

  std::deque<SlabWork> slabs_;
  uint64_t slabs_begun_ = 0;
  // The next row to gather.
  uint64_t step_;
  uint64_t row_ = 0;
};

}  // namespace stoker
