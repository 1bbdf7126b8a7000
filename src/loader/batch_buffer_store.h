#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "loader/pool.h"
#include "loader/signal.h"

namespace stoker {

class BatchBufferStore;

/// A batch buffer whose batches are going to the caller. It returns to its store once the pipeline
/// has let go of it and the caller has dropped them all.
class Loan : public std::enable_shared_from_this<Loan> {
 public:
  Loan(std::shared_ptr<BatchBufferStore> store, Block buffer);
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  uint8_t* data() const { return buffer_.data(); }

  /// A batch's owner. Its buffer is fenced when the last of these goes.
  std::shared_ptr<const void> owner();

 private:
  class Hold;

  void fence() noexcept;

  std::shared_ptr<BatchBufferStore> store_;
  std::weak_ptr<const void> hold_;
  Mutex fence_mutex_;
  /// Its fence is guarded too.
  Block buffer_;
  bool fence_failed_ STOKER_GUARDED_BY(fence_mutex_) = false;
};

/// Keeps a pipeline's batch buffers, which are the blocks that batches lie in. A buffer counts
/// against the budget except while the caller holds it. The store outlives its pipeline for as long
/// as batches do, so it also has the lock and signal that both need.
class BatchBufferStore {
 public:
  /// Each batch buffer is counted with room for a variable-length buffer of `varlen_bytes`.
  BatchBufferStore(Device& device, uint64_t bytes, uint64_t varlen_bytes, uint32_t limit,
                   std::shared_ptr<Ledger> ledger);

  /// Allocates up to `count` batch buffers now, so that a crowded device shows before the first
  /// batch.
  void reserve(uint64_t count);
  /// A batch buffer that nothing can still be reading, if there is one.
  std::optional<Block> acquire() STOKER_REQUIRES(mutex);

  /// Whether the caller may `allocate` another, which is slow, and must then pass it to
  /// `end_adding`. If it could not, that takes an empty block, and returns false if the loader has
  /// no batch buffer to go on with.
  bool begin_adding() STOKER_REQUIRES(mutex);
  Block allocate() const { return pool().take(device_, Space::kDevice, bytes_, true); }
  bool end_adding(Block buffer) STOKER_REQUIRES(mutex);

  /// Waits for `work_ready`. Nothing signals when a fence passes, so if the last `acquire` failed
  /// only for one, a single thread waits just a short while. `has_spun` is the thread's own, and is
  /// cleared whenever that finds work. Returns whether the thread should now poll the fences.
  bool await_work(EagerLock& lock, bool& has_spun) STOKER_REQUIRES(mutex);
  /// Every batch in a buffer has been delivered.
  void count_as_held() STOKER_REQUIRES(mutex);
  /// Gives the spare batch buffers to the pool. Any that come back later are freed.
  void close() STOKER_REQUIRES(mutex);

  Mutex mutex;
  /// Notified when a batch buffer that was wanted may be there.
  Signal work_ready;

 private:
  friend class Loan;

  void take_back(Block buffer) noexcept;

  Device& device_;
  uint64_t bytes_;
  uint64_t counted_bytes_;
  uint32_t limit_;
  std::shared_ptr<Ledger> ledger_;
  uint32_t generation_;

  std::deque<Block> spare_ STOKER_GUARDED_BY(mutex);
  uint32_t owned_ STOKER_GUARDED_BY(mutex) = 0;
  uint64_t held_ STOKER_GUARDED_BY(mutex) = 0;
  bool device_is_full_ STOKER_GUARDED_BY(mutex) = false;
  /// The last `acquire` failed. If not, waking a thread would only cost the caller time.
  bool is_wanted_ STOKER_GUARDED_BY(mutex) = false;
  bool is_adding_ STOKER_GUARDED_BY(mutex) = false;
  /// It is not worth trying again until a batch buffer has been delivered.
  bool has_failed_to_add_ STOKER_GUARDED_BY(mutex) = false;
  bool is_polling_ STOKER_GUARDED_BY(mutex) = false;
  /// That thread will look again about as soon as another could be woken.
  bool is_polling_briefly_ STOKER_GUARDED_BY(mutex) = false;
  std::optional<Clock::time_point> cooling_since_ STOKER_GUARDED_BY(mutex);
  bool closed_ STOKER_GUARDED_BY(mutex) = false;
};

}  // namespace stoker
