#pragma once

#include <array>
#include <memory>
#include <optional>

#include "base/mutex.h"
#include "loader/janitor.h"
#include "loader/pipeline.h"

namespace stoker {

/// The part of a loader that belongs to one process: its lock, and a pipeline that comes and goes
/// as the loader is asked for batches or left idle.
class Engine final : public Tenant {
 public:
  /// Keeps the loader from being idle while it lives. It must end under the lock too.
  class Request {
   public:
    explicit Request(Engine& engine) STOKER_REQUIRES(engine.mutex);
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request();

    Clock::time_point start() const { return start_; }

   private:
    Engine& engine_;
    Clock::time_point start_ = Clock::now();
  };

  explicit Engine(const Workload& workload);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  bool is_from_this_process() const;

  Pipeline* pipeline() const STOKER_REQUIRES(mutex) { return pipeline_.get(); }
  void start(PipelineSetup setup, Layout layout) STOKER_REQUIRES(mutex);
  /// The memory goes to the pool.
  void stop() STOKER_REQUIRES(mutex) { pipeline_.reset(); }
  /// The same, unless the pipeline is resident.
  void pause() STOKER_REQUIRES(mutex) {
    if (pipeline_ && !pipeline_->is_resident()) stop();
  }
  /// The memory goes to the driver and the system.
  void close() STOKER_REQUIRES(mutex);

  const std::shared_ptr<Meters>& meters() const { return meters_; }
  SeekIndex& seeks() { return *seeks_; }

  std::optional<Clock::time_point> rest_if_idle() override;
  bool make_way(const Device& device) override;

  Mutex mutex;

 private:
  Clock::duration patience() const STOKER_REQUIRES(mutex);

  const Workload& workload_;
  std::optional<Clock::duration> idle_timeout_;
  uint32_t generation_;
  std::shared_ptr<Meters> meters_ = std::make_shared<Meters>();
  std::unique_ptr<SeekIndex> seeks_;
  std::unique_ptr<Pipeline> pipeline_ STOKER_GUARDED_BY(mutex);

  bool has_run_ STOKER_GUARDED_BY(mutex) = false;
  bool is_watched_ STOKER_GUARDED_BY(mutex) = false;
  uint32_t open_requests_ STOKER_GUARDED_BY(mutex) = 0;
  std::optional<Clock::time_point> last_request_ STOKER_GUARDED_BY(mutex);
  /// The caller's latest times from one batch to asking for the next.
  std::array<Clock::duration, 5> steps_ STOKER_GUARDED_BY(mutex){};
  uint64_t step_count_ STOKER_GUARDED_BY(mutex) = 0;
};

}  // namespace stoker
