#pragma once

#include <thread>

#include "loader/pipeline.h"
#include "loader/tables/dispatcher.h"

namespace stoker {

/// Reads columns into windows on the device, and gathers batches from those.
class TablePipeline final : public Pipeline {
 public:
  TablePipeline(PipelineSetup setup, const Workload& workload, Layout layout, EpochOrder order);
  ~TablePipeline() override;

  uint32_t threads() const override { return layout_.shape.workers; }
  std::optional<Delivery> take(Clock::time_point deadline) override;

 private:
  /// The slab whose batches are being delivered.
  struct OpenSlab {
    std::shared_ptr<Loan> loan;
    uint64_t first_step = 0;
    uint64_t end_step = 0;
    uint64_t batch_rows = 0;
    SlabFaults faults;
    uint8_t* lists = nullptr;
    std::vector<uint64_t> list_items;
  };

  void work(uint32_t index) noexcept;
  void serve(BackendWorker& worker, parquet::Workspace& workspace, StageClock& clock);

  void run(const Task& task, BackendWorker& worker, parquet::Workspace& workspace,
           EntryDecoder& decoder);
  void stop() noexcept;

  bool await_slab(Clock::time_point deadline);
  void throw_if_faulty() const;

  const Workload& workload_;
  Layout layout_;
  EpochOrder order_;
  WindowLayout window_layout_;
  Lease arena_;
  Lease pinned_;
  std::shared_ptr<SlabStore> store_;
  CancelFlag stopping_ = false;
  std::unique_ptr<RemoteReading> remote_;
  LaneReader reader_;
  std::unique_ptr<Backend> backend_;
  std::vector<std::thread> workers_;
  OpenSlab open_;

  // Guarded by the store's lock.
  Dispatcher dispatcher_;
  Signal slab_ready_;
  std::exception_ptr failure_;
};

}  // namespace stoker
