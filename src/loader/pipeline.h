#pragma once

#include <atomic>
#include <thread>

#include "loader/dispatcher.h"

namespace stoker {

struct PipelineSetup {
  const Workload& workload;
  Layout layout;
  EpochOrder order;
  Position position;
  Batching batching;
  uint32_t rank;
  DeviceId device;
  bool caller_fences;
  std::shared_ptr<Meters> meters;
  parquet::PageIndex& page_index;
};

/// The threads and memory that make a rank's batches, from a position to the end of its epoch.
/// It holds no state that the position does not give, so it can be dropped at any time.
class Pipeline {
 public:
  explicit Pipeline(PipelineSetup setup);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  const Device& device() const { return device_; }
  /// Where the next batch is.
  const Position& position() const { return setup_.position; }
  bool is_done() const { return setup_.position.step == share_.steps(); }
  uint64_t real_rows(uint64_t step) const {
    return share_.rows_before(step + 1) - share_.rows_before(step);
  }

  /// The next batch, or nothing if the deadline comes first. Of no use once it has thrown.
  std::optional<Batch> take(Clock::time_point deadline);

 private:
  /// A block from the pool, counted in a ledger for as long as it is out.
  class Lease {
   public:
    Lease(Device& device, Space space, uint64_t bytes, Ledger& ledger);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();
    uint8_t* data() const { return block_.data(); }

   private:
    Block block_;
    Ledger& ledger_;
  };

  /// The slab whose batches are being delivered.
  struct Delivery {
    std::shared_ptr<Loan> loan;
    uint64_t first_step = 0;
    uint64_t end_step = 0;
    uint64_t batch_rows = 0;
    SlabFaults faults;
  };

  void work(uint32_t index) noexcept;
  void serve(BackendWorker& worker, parquet::Workspace& workspace, StageClock& clock);
  void await_work(std::unique_lock<std::mutex>& lock);
  void run(const Task& task, BackendWorker& worker, parquet::Workspace& workspace);
  void stop() noexcept;

  bool await_slab(Clock::time_point deadline);
  void throw_if_faulty() const;
  Ledger& device_ledger() const;

  PipelineSetup setup_;
  Device& device_;
  RangeSequence ranges_;
  Share share_;
  WindowLayout window_layout_;
  Lease arena_;
  Lease pinned_;
  std::shared_ptr<SlabStore> store_;
  LaneReader reader_;
  std::unique_ptr<Backend> backend_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
  Delivery delivery_;

  // Guarded by the store's lock.
  Dispatcher dispatcher_;
  std::condition_variable slab_ready_;
  std::exception_ptr failure_;
  bool is_polling_ = false;
  std::optional<Clock::time_point> cooling_since_;
};

}  // namespace stoker
