#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "loader/pool.h"

namespace stoker {

/// Lends a pipeline's slabs, the blocks that batches lie in, to the caller and takes them back.
/// A slab counts against the budget except while the caller holds it. The store outlives its
/// pipeline for as long as batches do, so it also has the lock and signal that both need.
class SlabStore : public std::enable_shared_from_this<SlabStore> {
 public:
  SlabStore(Device& device, uint64_t bytes, uint32_t limit, bool needs_fence,
            std::shared_ptr<Ledger> ledger);

  std::mutex& mutex() { return mutex_; }
  /// Notified when a slab comes back.
  std::condition_variable& work_ready() { return work_ready_; }

  /// Needs no lock. The slab comes back once every copy of the result is gone, so the pipeline
  /// must keep one until it has called `count_as_held` or `close`.
  std::shared_ptr<const void> lend(Block slab);

  // These need the lock.
  /// A slab to fill, unless the loader has as many as it may.
  std::optional<Block> acquire();
  /// Every batch of a lent slab has been delivered.
  void count_as_held();
  /// Gives the spare slabs to the pool. Any that come back later are freed.
  void close();

 private:
  class Loan;

  void take_back(Block slab) noexcept;

  Device& device_;
  uint64_t bytes_;
  uint32_t limit_;
  bool needs_fence_;
  std::shared_ptr<Ledger> ledger_;
  uint32_t generation_;

  std::mutex mutex_;
  std::condition_variable work_ready_;
  std::deque<Block> spare_;
  uint32_t owned_ = 0;
  uint64_t held_ = 0;
  bool closed_ = false;
};

}  // namespace stoker
