#pragma once

#include <memory>
#include <thread>

#include "loader/engine.h"
#include "loader/memory/planner.h"
#include "loader/skips.h"
#include "plan/progress.h"
#include "stoker/error.h"

namespace stoker {

/// What counting a fetched batch will add to a loader.
struct Uncounted {
  std::thread::id thread;
  uint64_t rows = 0;
  uint64_t skipped = 0;
  uint64_t bytes = 0;
};

/// One iterator's standing with its loader.
struct Pass {
  uint64_t number = 0;  // Zero until its first batch is asked for.
  bool has_ended = false;
  std::optional<Uncounted> uncounted{};
};

/// What a `Loader` and its iterators share.
class LoaderCore {
 public:
  LoaderCore(Dataset dataset, const std::vector<Feature>& features, const LoaderOptions& options,
             const WaitHooks& hooks);
  LoaderCore(const LoaderCore&) = delete;
  LoaderCore& operator=(const LoaderCore&) = delete;
  ~LoaderCore();

  void place(const Placement& placement);
  std::optional<Batch> next(Pass& pass, const WaitHooks& hooks);
  std::optional<Batch> fetch(Pass& pass, const WaitHooks& hooks);
  void count(Pass& pass);
  std::optional<Batch> peek(const WaitHooks& hooks);
  /// The pass's iterator is gone.
  void drop(const Pass& pass);

  std::vector<uint32_t> tensor_counts() const { return workload_.program.tensor_counts(); }
  uint64_t steps();
  uint64_t shuffle_rows();
  void set_epoch(uint64_t epoch);
  LoaderState state(uint64_t rewind);
  void load_state(const LoaderState& state);
  Stats stats();
  Explanation explain();
  void close();

 private:
  /// What one request has tried so far against a lack of device memory.
  struct Relief {
    bool emptied_pool = false;
    bool emptied_framework = false;
    uint32_t shrink_steps = 0;
  };

  /// The engine's, which a forked child first replaces.
  Mutex& mutex() STOKER_ANNOTATE(lock_returned(engine_->mutex));
  void require_open() const STOKER_REQUIRES(engine_->mutex);
  Device& device() const STOKER_REQUIRES(engine_->mutex);
  Geometry geometry_of(uint64_t epoch) const STOKER_REQUIRES(engine_->mutex);
  void start_pipeline(const Position& position, uint32_t shrink_steps)
      STOKER_REQUIRES(engine_->mutex);
  /// Waits a short while for the batch at `position`. The lock may be released meanwhile.
  std::optional<Delivery> try_fetch(const Position& position, Relief& relief, Lock& lock,
                                    const WaitHooks& hooks) STOKER_REQUIRES(engine_->mutex);
  void cover(const ReplanRequest& request, Lock& lock, const WaitHooks& hooks)
      STOKER_REQUIRES(engine_->mutex);
  void relieve(const OutOfMemoryError& error, Relief& relief, Lock& lock, const WaitHooks& hooks)
      STOKER_REQUIRES(engine_->mutex);
  std::optional<Batch> fetch(Pass& pass, Lock& lock, const WaitHooks& hooks)
      STOKER_REQUIRES(engine_->mutex);
  Uncounted admit(Delivery& delivery, const Position& position) STOKER_REQUIRES(engine_->mutex);
  void count_fetched(Pass& pass) STOKER_REQUIRES(engine_->mutex);
  void end_epoch(uint64_t epoch) STOKER_REQUIRES(engine_->mutex);

  LoaderOptions options_ STOKER_GUARDED_BY(engine_->mutex);
  const Workload workload_;
  Planner planner_ STOKER_GUARDED_BY(engine_->mutex);
  Progress progress_ STOKER_GUARDED_BY(engine_->mutex);
  std::unique_ptr<Engine> engine_;

  /// The epoch of a loaded state, if later ones are to have the loader's own shuffle.
  std::optional<std::pair<uint64_t, Geometry>> old_epoch_ STOKER_GUARDED_BY(engine_->mutex);
  uint64_t latest_pass_ STOKER_GUARDED_BY(engine_->mutex) = 0;
  bool pass_is_live_ STOKER_GUARDED_BY(engine_->mutex) = false;
  bool is_in_use_ STOKER_GUARDED_BY(engine_->mutex) = false;
  bool is_closed_ STOKER_GUARDED_BY(engine_->mutex) = false;
  Stats totals_ STOKER_GUARDED_BY(engine_->mutex);
  SkipTally skips_ STOKER_GUARDED_BY(engine_->mutex);
};

}  // namespace stoker
