#include "loader/engine.h"

#include <algorithm>

#include "base/fork.h"
#include "base/freed_memory.h"

namespace stoker {

Engine::Request::Request(Engine& engine) : engine_(engine) {
  if (engine.last_request_) {
    engine.steps_[engine.step_count_++ % engine.steps_.size()] = start_ - *engine.last_request_;
  }
  ++engine.open_requests_;
}

Engine::Request::~Request() {
  engine_.mutex.assert_held();
  --engine_.open_requests_;
  engine_.last_request_ = Clock::now();
}

Engine::Engine(const Workload& workload)
    : workload_(workload),
      generation_(fork_generation()),
      seeks_(workload.catalog().make_seek_index()) {
  const std::optional<double> idle_timeout = workload.options.idle_timeout;
  constexpr double kYear = 365 * 86400.0;
  if (!idle_timeout) return;
  idle_timeout_ = std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(std::min(*idle_timeout, kYear)));
}

Engine::~Engine() {
  const Lock lock(mutex);
  close();
}

bool Engine::is_from_this_process() const { return generation_ == fork_generation(); }

void Engine::start(PipelineSetup setup, Layout layout) {
  stop();
  has_run_ = true;
  if (!is_watched_) janitor().watch(*this, idle_timeout_.has_value());
  is_watched_ = true;
  pipeline_ = std::make_unique<Pipeline>(std::move(setup), workload_, std::move(layout));
}

void Engine::close() {
  stop();
  is_watched_ = false;
  if (std::exchange(has_run_, false)) janitor().forget(*this);
  return_freed_memory(workload_.items());
}

// The usual step is the median, with zeros at first, so that a pause or two do not count as one.
Clock::duration Engine::patience() const {
  auto steps = steps_;
  std::ranges::sort(steps);
  return std::max(idle_timeout_.value_or(Clock::duration{}), 10 * steps[steps.size() / 2]);
}

std::optional<Clock::time_point> Engine::rest_if_idle() {
  constexpr std::chrono::milliseconds kSoon(20);
  if (!idle_timeout_) return kNever;
  const Clock::duration timeout = *idle_timeout_;
  const Clock::time_point now = Clock::now();
  const std::unique_lock lock(mutex, std::try_to_lock);
  // A call other than a request may hold the lock, so the whole timeout would be too long a wait.
  const Clock::time_point retry = now + std::max<Clock::duration>(kSoon, timeout / 4);
  if (!lock) return retry;
  mutex.assert_held();
  if (open_requests_ > 0) return retry;
  const Clock::time_point deadline = last_request_.value_or(now) + patience();
  // Steps may get shorter, and bring the deadline nearer.
  if (now < deadline) {
    return std::min(deadline, now + std::max<Clock::duration>(kSoon, timeout));
  }
  stop();
  return_freed_memory(workload_.items());
  is_watched_ = false;
  return std::nullopt;
}

bool Engine::make_way(const Device& device) {
  const std::unique_lock lock(mutex, std::try_to_lock);
  if (!lock) return false;
  mutex.assert_held();
  if (open_requests_ > 0 || !pipeline_ || &pipeline_->device() != &device) return false;
  stop();
  return true;
}

}  // namespace stoker
