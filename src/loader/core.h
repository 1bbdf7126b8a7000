#pragma once

#include <memory>
#include <mutex>

#include "loader/engine.h"
#include "loader/skips.h"
#include "plan/progress.h"
#include "stoker/error.h"

namespace stoker {

/// One iterator's standing with its loader.
struct Pass {
  uint64_t number = 0;  // Zero until its first batch is asked for.
  bool has_ended = false;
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
  std::optional<Batch> peek(const WaitHooks& hooks);
  /// The pass's iterator is gone.
  void drop(const Pass& pass);

  std::vector<uint32_t> tensor_counts() const { return planner_->tensor_counts(); }
  uint64_t steps();
  uint64_t shuffle_rows();
  void set_epoch(uint64_t epoch);
  LoaderState state(uint64_t rewind);
  void load_state(const LoaderState& state);
  Stats stats();
  void close();

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// What one request has tried so far against a lack of device memory.
  struct Relief {
    bool emptied_pool = false;
    bool emptied_framework = false;
    uint32_t squeezes = 0;
  };

  Lock lock();
  void require_open() const;
  void start_pipeline(const Position& position, uint32_t squeezes);
  /// Waits a short while for the batch at `position`. The lock may be released meanwhile.
  std::optional<Delivery> try_fetch(const Position& position, Relief& relief, Lock& lock,
                                    const WaitHooks& hooks);
  void cover(const Shortfall& shortfall, Lock& lock, const WaitHooks& hooks);
  void relieve(const OutOfMemoryError& error, Relief& relief, Lock& lock, const WaitHooks& hooks);
  void count(Delivery& delivery, const Position& position);

  LoaderOptions options_;
  Dataset dataset_;
  uint64_t rows_;
  std::unique_ptr<Planner> planner_;
  Progress progress_;
  std::unique_ptr<Engine> engine_;

  uint64_t latest_pass_ = 0;
  bool pass_is_live_ = false;
  bool is_in_use_ = false;
  bool is_closed_ = false;
  Stats totals_;
  SkipTally skips_;
};

}  // namespace stoker
