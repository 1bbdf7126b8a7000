#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "loader/pool.h"
#include "loader/signal.h"

namespace stoker {

class SlabStore;

/// A slab whose batches are going to the caller. It returns to its store once the pipeline has let
/// go of it and the caller has dropped them all.
class Loan : public std::enable_shared_from_this<Loan> {
 public:
  Loan(std::shared_ptr<SlabStore> store, Block slab);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  uint8_t* data() const { return slab_.data(); }

  /// A batch's owner. Its buffer is fenced when the last of these goes.
  std::shared_ptr<const void> owner();

 private:
  class Hold;

  void fence() noexcept;

  std::shared_ptr<SlabStore> store_;
  std::weak_ptr<const void> hold_;
  std::mutex fence_mutex_;
  Block slab_;
  bool fence_failed_ = false;
};

/// Keeps a pipeline's slabs, the blocks that batches lie in. A slab counts against the budget
/// except while the caller holds it. The store outlives its pipeline for as long as batches do, so
/// it also has the lock and signal that both need.
class SlabStore {
 public:
  /// Each slab is counted with room for an annex of `annex_bytes`.
  SlabStore(Device& device, uint64_t bytes, uint64_t annex_bytes, uint32_t limit,
            std::shared_ptr<Ledger> ledger);

  std::mutex& mutex() { return mutex_; }
  /// Notified when a slab that was wanted may be there.
  Signal& work_ready() { return work_ready_; }

  // These need the lock.
  /// Allocates up to `count` slabs now, so that a crowded device shows before the first batch.
  void reserve(uint64_t count);
  /// A slab that nothing can still be reading, if the loader has or may have one. With `bytes`
  /// below the usual size, it is exchanged for one of that size.
  std::optional<Block> acquire(uint64_t bytes);
  /// Waits for `work_ready`. Nothing signals when a fence passes, so if the last `acquire` failed
  /// only for one, a single thread waits just a short while. `has_spun` is the thread's own, and is
  /// cleared whenever that finds work.
  void await_work(std::unique_lock<std::mutex>& lock, bool& has_spun);
  /// Every batch of a slab has been delivered.
  void count_as_held();
  /// Gives the spare slabs to the pool. Any that come back later are freed.
  void close();

 private:
  friend class Loan;

  void grow();
  void take_back(Block slab) noexcept;

  Device& device_;
  uint64_t bytes_;
  uint64_t counted_bytes_;
  uint32_t limit_;
  std::shared_ptr<Ledger> ledger_;
  uint32_t generation_;

  std::mutex mutex_;
  Signal work_ready_;
  std::deque<Block> spare_;
  uint32_t owned_ = 0;
  uint64_t held_ = 0;
  bool device_is_full_ = false;
  /// The last `acquire` failed. If not, waking a thread would only cost the caller time.
  bool is_wanted_ = false;
  bool is_polling_ = false;
  std::optional<Clock::time_point> cooling_since_;
  bool closed_ = false;
};

}  // namespace stoker
