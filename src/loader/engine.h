#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>

#include "loader/janitor.h"
#include "loader/pipeline.h"

namespace stoker {

/// The part of a loader that belongs to one process: its lock, and a pipeline that comes and goes
/// as the loader is asked for batches or left idle. Other members need the lock.
class Engine final : public Tenant {
 public:
  /// Keeps the loader from being idle while it lives. Made and destroyed under the lock.
  class Request {
   public:
    explicit Request(Engine& engine);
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
  std::mutex& mutex() { return mutex_; }

  Pipeline* pipeline() const { return pipeline_.get(); }
  void start(PipelineSetup setup, Layout layout);
  /// The memory goes to the pool.
  void stop() { pipeline_.reset(); }
  /// The memory goes to the driver and the system.
  void close();

  const std::shared_ptr<Meters>& meters() const { return meters_; }
  SeekIndex& seeks() { return *seeks_; }

  std::optional<Clock::time_point> rest_if_idle() override;
  bool make_way(const Device& device) override;

 private:
  Clock::duration patience() const;

  const Workload& workload_;
  std::optional<Clock::duration> idle_timeout_;
  uint32_t generation_;
  std::mutex mutex_;
  std::shared_ptr<Meters> meters_ = std::make_shared<Meters>();
  std::unique_ptr<SeekIndex> seeks_;
  std::unique_ptr<Pipeline> pipeline_;

  bool has_run_ = false;
  bool is_watched_ = false;
  uint32_t open_requests_ = 0;
  std::optional<Clock::time_point> last_request_;
  /// The caller's latest times from one batch to asking for the next.
  std::array<Clock::duration, 5> steps_{};
  uint64_t step_count_ = 0;
};

}  // namespace stoker
