#include "loader/core.h"

#include <thread>

#include "base/fork.h"
#include "base/freed_memory.h"
#include "base/text.h"
#include "base/threads.h"
#include "dataset/catalog.h"
#include "loader/captures.h"
#include "loader/explain.h"
#include "loader/options.h"
#include "plan/position.h"

namespace stoker {
namespace {

constexpr std::chrono::milliseconds kWaitSlice(30);

Batching batching_of(const LoaderOptions& options, const Placement& placement) {
  return {options.batch_size, placement.world_size, options.tail};
}

Planner plan(const Workload& workload, const WaitHooks& hooks) {
  const WaitScope waiting(hooks.poll);
  return Planner(workload);
}

/// The hook may call back into the loader, as a signal handler that saves its state does.
void call_unlocked(const std::function<void()>& hook, std::unique_lock<std::mutex>& lock) {
  struct Relock {
    std::unique_lock<std::mutex>& lock;
    ~Relock() { lock.lock(); }
  };
  lock.unlock();
  const Relock relock{lock};
  if (hook) hook();
}

}  // namespace

LoaderCore::LoaderCore(Dataset dataset, const std::vector<Feature>& features,
                       const LoaderOptions& options, const WaitHooks& hooks)
    : options_(checked(options, features)),
      workload_(std::move(dataset), features, options, hooks),
      planner_(plan(workload_, hooks)),
      progress_(workload_.rows, batching_of(options, options.placement), options.repeat),
      engine_(std::make_unique<Engine>(workload_)) {
  if (workload_.images.decoder() == Decoder::kHardware) require_nvjpeg(options.library_folders);
  return_freed_memory(workload_.program.inputs.size());
}

LoaderCore::~LoaderCore() {
  if (!engine_->is_from_this_process()) abandon(std::move(engine_));
}

Mutex& LoaderCore::mutex() {
  // A forked child has none of the engine's threads. It starts its own, from the same position.
  if (!engine_->is_from_this_process()) {
    abandon(std::exchange(engine_, std::make_unique<Engine>(workload_)));
  }
  return engine_->mutex;
}

void LoaderCore::require_open() const {
  if (is_closed_) throw Error("the loader is closed");
}

void LoaderCore::place(const Placement& placement) {
  const Lock held(mutex());
  if (is_in_use_) throw Error("a loader cannot be moved once it is in use");
  check_placement(placement, options_.device);
  Progress progress(workload_.rows, batching_of(options_, placement), options_.repeat);
  progress.set_epoch(progress_.shown(0).epoch);
  planner_.set_ranks(placement.world_size);
  progress_ = std::move(progress);
  options_.placement = placement;
}

Device& LoaderCore::device() const {
  if (const Pipeline* pipeline = engine_->pipeline()) return pipeline->device();
  return find_device({options_.device, options_.placement.device_index});
}

Geometry LoaderCore::geometry_of(uint64_t epoch) const {
  if (!old_epoch_) return planner_.geometry();
  if (epoch == old_epoch_->first) return old_epoch_->second;
  return workload_.source->default_geometry(options_.memory.value_or(kDefaultMemory));
}

void LoaderCore::start_pipeline(const Position& position, uint32_t shrink_steps) {
  if (old_epoch_) planner_.adopt(geometry_of(position.epoch));
  Pipeline* const old = engine_->pipeline();
  if (old != nullptr && old->move_to(position, planner_.geometry())) return;
  engine_->stop();
  const PipelineSetup setup{position,
                            progress_.batching(),
                            options_.placement.rank,
                            options_.seed,
                            options_.augmentation_seed.value_or(options_.seed),
                            {options_.device, options_.placement.device_index},
                            engine_->meters(),
                            engine_->seeks()};
  if (workload_.images.decoder() == Decoder::kHardware) {
    const uint32_t engines = device().count_jpeg_engines();
    if (engines == 0) {
      throw Error(
          "decoder='hardware' needs JPEG engines, and this GPU has none that nvJPEG can use: pass "
          "decoder='auto'");
    }
    planner_.use_jpeg_engines(engines);
  }
  engine_->start(setup, planner_.layout(shrink_steps));
  totals_.threads = engine_->pipeline()->threads();
}

std::optional<Delivery> LoaderCore::try_fetch(const Position& position, Relief& relief, Lock& lock,
                                              const WaitHooks& hooks) {
  is_in_use_ = true;
  try {
    // Only here is a capture unlikely: batches are dropped, and threads run, at any time.
    Pipeline* const old = engine_->pipeline();
    if (options_.device != DeviceKind::kCpu && (old == nullptr || old->takes_turn_at_fences()))
      record_fences_outside_captures(device());
    if (old == nullptr || old->position() != position)
      start_pipeline(position, relief.shrink_steps);
    if (auto delivery = engine_->pipeline()->take(Clock::now() + kWaitSlice)) return delivery;
  } catch (const ReplanRequest& request) {
    engine_->stop();
    cover(request, lock, hooks);
    relief.shrink_steps = 0;
  } catch (const OutOfMemoryError& error) {
    engine_->stop();
    relieve(error, relief, lock, hooks);
  } catch (...) {
    engine_->stop();
    throw;
  }
  call_unlocked(hooks.poll, lock);
  return std::nullopt;
}

// Sizing may read the files for some seconds, so it can be interrupted.
void LoaderCore::cover(const ReplanRequest& request, Lock& lock, const WaitHooks& hooks) {
  struct Overtaken : std::exception {};
  const uint64_t pass = latest_pass_;
  const WaitScope waiting([&] {
    call_unlocked(hooks.poll, lock);
    engine_->mutex.assert_held();
    if (is_closed_ || latest_pass_ != pass) throw Overtaken();
  });
  try {
    planner_.cover(request);
  } catch (const Overtaken&) {  // NOLINT(bugprone-empty-catch)
    // A state may have been loaded meanwhile. What still falls short will do so again.
  }
}

// Takes one step, from the least disruptive to the most.
void LoaderCore::relieve(const OutOfMemoryError& error, Relief& relief, Lock& lock,
                         const WaitHooks& hooks) {
  const bool evicted = relief.emptied_pool && janitor().evict_one(*engine_, device());
  pool().discard_cache();
  if (pool().collect()) {
    pool().hasten();
    janitor().wake();
    return call_unlocked([] { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }, lock);
  }
  if (!std::exchange(relief.emptied_pool, true) || evicted) return;
  if (hooks.free_device_memory && !std::exchange(relief.emptied_framework, true)) {
    return call_unlocked(hooks.free_device_memory, lock);
  }
  const uint64_t tried = planner_.layout(relief.shrink_steps).required_bytes.device;
  if (planner_.layout(++relief.shrink_steps).required_bytes.device < tried) return;
  throw OutOfMemoryError(concat(error.what(), ". The loader needs ", format_bytes(tried),
                                " free: hold fewer batches, lower memory= or batch_size, or have "
                                "the framework reserve less of the device"));
}

std::optional<Batch> LoaderCore::next(Pass& pass, const WaitHooks& hooks) {
  Lock held(mutex());
  std::optional<Batch> batch = fetch(pass, held, hooks);
  if (batch) count_fetched(pass);
  return batch;
}

std::optional<Batch> LoaderCore::fetch(Pass& pass, const WaitHooks& hooks) {
  Lock held(mutex());
  return fetch(pass, held, hooks);
}

void LoaderCore::count(Pass& pass) {
  const Lock held(mutex());
  count_fetched(pass);
}

std::optional<Batch> LoaderCore::fetch(Pass& pass, Lock& lock, const WaitHooks& hooks) {
  if (pass.has_ended) return std::nullopt;
  require_open();
  if (pass.number == 0) {
    pass.number = ++latest_pass_;
    pass_is_live_ = is_in_use_ = true;
    progress_.begin_pass();
    skips_.restart();
  }
  const Engine::Request request(*engine_);
  Relief relief;
  while (true) {
    require_open();
    if (pass.number != latest_pass_) {
      throw Error("this iterator is retired: a newer one has started, or a state was loaded");
    }
    if (!progress_.pass_has_more()) {
      progress_.end_pass();
      pass.has_ended = true;
      pass_is_live_ = false;
      return std::nullopt;
    }
    const Position& position = progress_.upcoming();
    if (auto delivery = try_fetch(position, relief, lock, hooks)) {
      pass.uncounted = admit(*delivery, position);
      if (engine_->pipeline()->is_done()) end_epoch(position.epoch);
      totals_.wait_seconds += std::chrono::duration<double>(Clock::now() - request.start()).count();
      return std::move(delivery->batch);
    }
  }
}

Uncounted LoaderCore::admit(Delivery& delivery, const Position& position) {
  skips_.admit(delivery, position, workload_.rows);
  const Share& share = engine_->pipeline()->share();
  const uint64_t rows = share.rows_before(position.step + 1) - share.rows_before(position.step);
  uint64_t bytes = 0;
  for (const Tensor& tensor : delivery.batch.tensors)
    bytes += tensor.elements() * size_of(tensor.dtype);
  return {std::this_thread::get_id(), rows - delivery.skipped, delivery.skipped, bytes};
}

void LoaderCore::end_epoch(uint64_t epoch) {
  // After two epochs, a third is likely.
  const bool expects_more = options_.repeat || engine_->pipeline()->is_resident();
  if (!engine_->pipeline()->become_resident()) engine_->stop();
  if (!expects_more) return;
  try {
    start_pipeline(start_of_epoch(epoch + 1, workload_.rows), 0);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Starting early only saves time. The next request will meet the error, and deal with it.
  }
}

void LoaderCore::count_fetched(Pass& pass) {
  if (!pass.uncounted || pass.uncounted->thread != std::this_thread::get_id()) {
    throw Error("another thread has fetched from this iterator meanwhile: let threads take turns");
  }
  const Uncounted batch = *pass.uncounted;
  pass.uncounted.reset();
  ++totals_.batches;
  totals_.rows += batch.rows;
  totals_.bytes_delivered += batch.bytes;
  skips_.count(batch.skipped);
  // A state may have been loaded meanwhile, which this batch comes before.
  if (pass.number == latest_pass_) progress_.count_batch();
}

std::optional<Batch> LoaderCore::peek(const WaitHooks& hooks) {
  Lock held(mutex());
  const Engine::Request request(*engine_);
  Relief relief;
  while (true) {
    require_open();
    const bool is_mid_pass = pass_is_live_ && progress_.pass_has_more();
    const Position position = is_mid_pass ? progress_.upcoming() : progress_.start();
    if (!progress_.has_batch(position)) return std::nullopt;
    if (auto delivery = try_fetch(position, relief, held, hooks)) {
      // The batch is the caller's to change, so it is made again when its turn comes.
      engine_->pause();
      return std::move(delivery->batch);
    }
  }
}

void LoaderCore::drop(const Pass& pass) {
  const Lock held(mutex());
  if (pass.number == 0 || pass.number != latest_pass_ || !pass_is_live_) return;
  pass_is_live_ = false;
  engine_->pause();
}

uint64_t LoaderCore::steps() {
  const Lock held(mutex());
  return count_steps(workload_.rows, progress_.batching());
}

uint64_t LoaderCore::shuffle_rows() {
  const Lock held(mutex());
  return geometry_of(progress_.shown(0).epoch).window_rows;
}

void LoaderCore::set_epoch(uint64_t epoch) {
  const Lock held(mutex());
  progress_.set_epoch(epoch);
}

LoaderState LoaderCore::state(uint64_t rewind) {
  const Lock held(mutex());
  const Position position = progress_.shown(rewind);
  return {workload_.dataset.fingerprint(), options_.shuffle,     options_.seed,
          geometry_of(position.epoch),     progress_.batching(), position};
}

void LoaderCore::load_state(const LoaderState& state) {
  const Lock held(mutex());
  require_open();
  if (state.fingerprint != workload_.dataset.fingerprint()) {
    const bool is_old = state.geometry.order == Order::kVersion1;
    throw DataError(concat(
        "the state is of another dataset than the one that starts with ",
        workload_.dataset.catalog()->name(),
        ": its files, their order, their labels, or the rows, rates or weights chosen have changed",
        is_old
            ? ". Stoker 0.1 saved it, so make the dataset as that did: with contiguous=True in "
              "any split(), with split='all' for a folder of several splits, with classes= set to "
              "its old `classes` for an image tree, or as the list of its old `files`"
            : ""));
  }
  if (state.shuffle != options_.shuffle) {
    throw std::invalid_argument(
        concat("the state was saved with shuffle=", state.shuffle ? "True" : "False"));
  }
  const Geometry& geometry = state.geometry;
  const uint64_t all = std::max<uint64_t>(workload_.rows, 1);
  const bool is_possible = geometry.order == Order::kUniform
                               ? geometry.places == 1 && geometry.window_rows == all
                               : geometry.places >= 1 && geometry.places <= kMostReadStreams &&
                                     geometry.window_rows >= 1 &&
                                     geometry.window_rows <= std::min(all, kMostWindowRows);
  if (state.shuffle && !is_possible) {
    throw std::invalid_argument("the state is damaged: its shuffle geometry is impossible");
  }
  Progress progress = progress_;
  progress.load(state.position, state.batching);
  if (state.shuffle) planner_.adopt(geometry);

  engine_->stop();
  old_epoch_.reset();
  if (state.shuffle && (geometry.order == Order::kVersion1 || options_.full_shuffle))
    old_epoch_ = {state.position.epoch, geometry};
  progress_ = std::move(progress);
  options_.seed = state.seed;
  ++latest_pass_;
  pass_is_live_ = false;
  is_in_use_ = true;
}

Stats LoaderCore::stats() {
  const Lock held(mutex());
  const Meters& meters = *engine_->meters();
  Stats stats = totals_;
  stats.bytes_read = meters.bytes_fetched > 0 ? meters.bytes_fetched : meters.bytes_read;
  stats.memory_limit = planner_.limits().device;
  stats.host_memory_limit = planner_.limits().host;
  stats.skipped = skips_.total();
  stats.images_on_gpu = meters.images_on_gpu;
  stats.images_on_host = meters.images_on_host;
  stats.pages_on_gpu = meters.pages_on_gpu;
  stats.device_bytes = meters.device.current();
  stats.peak_device_bytes = std::max(stats.device_bytes, meters.device.peak());
  stats.host_bytes = meters.host.current();
  stats.peak_host_bytes = std::max(stats.host_bytes, meters.host.peak());
  stats.read_seconds = meters.seconds(Stage::kRead);
  stats.decompress_seconds = meters.seconds(Stage::kDecompress);
  stats.parse_seconds = meters.seconds(Stage::kParse);
  stats.upload_seconds = meters.seconds(Stage::kUpload);
  stats.decode_seconds = meters.seconds(Stage::kDecode);
  stats.gather_seconds = meters.seconds(Stage::kGather);
  return stats;
}

Explanation LoaderCore::explain() {
  const Lock held(mutex());
  if (old_epoch_ && engine_->pipeline() == nullptr)
    planner_.adopt(geometry_of(progress_.shown(0).epoch));
  return explain_plan(workload_, planner_);
}

void LoaderCore::close() {
  const Lock held(mutex());
  is_closed_ = true;
  engine_->close();
}

}  // namespace stoker
