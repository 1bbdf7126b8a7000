#pragma once

#include <thread>

#include "loader/batch_writer.h"
#include "loader/delivery.h"

namespace stoker {

struct PipelineSetup {
  Position position;
  Batching batching;
  uint32_t rank = 0;
  uint64_t seed = 0;
  uint64_t augmentation_seed = 0;
  DeviceId device;
  std::shared_ptr<Meters> meters;
  SeekIndex& seeks;
};

/// The threads and memory that make a rank's batches, from a position to the end of its epoch.
/// It holds no state that the position does not give, so it can be dropped at any time. If its
/// windows then have all the rank's rows, it may become *resident*, and serve other epochs from
/// them.
class Pipeline {
 public:
  Pipeline(PipelineSetup setup, const Workload& workload, Layout layout);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline() { stop(); }

  Device& device() const { return device_; }
  /// Where the next batch is.
  const Position& position() const { return setup_.position; }
  const Share& share() const { return share_; }
  bool is_done() const { return setup_.position.step == share_.steps(); }
  uint32_t threads() const { return layout_.shape.workers; }

  /// The next batch, or nothing if the deadline comes first. Of no use once it has thrown.
  std::optional<Delivery> take(Clock::time_point deadline);

  /// At the end of its epoch. Returns whether it could.
  bool become_resident();
  bool is_resident() const { return is_resident_; }
  /// Only a resident one can move, and not to another shuffle. Of no use once it has returned
  /// false.
  bool move_to(const Position& position, const Geometry& geometry);
  /// Whether a request should record the fences. One that closely follows another need not.
  bool takes_turn_at_fences();

 private:
  /// What one thread has to itself.
  struct Worker {
    StageClock& clock;
    BackendWorker& backend;
    Reader& reader;
    BatchWriter& writer;
  };

  std::unique_ptr<RemoteReading> make_remote();
  WindowQueue make_window_queue();
  void work(uint32_t index) noexcept;
  void serve(const Worker& worker);
  void run(Task& task, const Worker& worker);
  void open_window(Window& window, const Worker& worker);
  void stop() noexcept;
  /// Waits until no thread is at work, and drops the batches that were made ahead.
  bool settle();
  void close_batch_buffer();
  bool await_batch_buffer(Clock::time_point deadline);

  PipelineSetup setup_;
  const Workload& workload_;
  Layout layout_;
  Device& device_;
  RangeSequence ranges_;
  Share share_;
  /// Those of the order that it reads.
  std::vector<Range> positions_;
  EpochOrder order_;
  uint64_t augmentation_key_;
  CancelFlag stopping_ = false;
  DecoderBank decoders_;
  DecodeGate gate_;
  WindowSet windows_;
  std::shared_ptr<BatchBufferStore> store_;
  std::unique_ptr<RemoteReading> remote_;
  std::unique_ptr<OpenSource> reading_;
  std::vector<std::thread> workers_;
  std::optional<OpenBatchBuffer> open_;
  Signal batch_buffer_ready_;
  bool is_resident_ = false;
  /// The GPU does all the work, and one thread that mostly sleeps is enough to queue it.
  std::atomic<bool> is_coasting_ = false;
  Clock::time_point fences_due_;
  uint32_t turns_passed_ = 0;

  Scheduler scheduler_ STOKER_GUARDED_BY(store_->mutex);
  /// Of a thread, outside any task.
  std::exception_ptr failure_ STOKER_GUARDED_BY(store_->mutex);
};

}  // namespace stoker
