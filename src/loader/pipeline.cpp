#include "loader/pipeline.h"

#include "base/start_thread.h"
#include "base/threads.h"

namespace stoker {

Pipeline::Pipeline(PipelineSetup setup, const Workload& workload, Layout layout)
    : setup_(std::move(setup)),
      workload_(workload),
      layout_(std::move(layout)),
      device_(find_device(setup_.device)),
      ranges_(setup_.position.ranges),
      share_(ranges_, setup_.batching, setup_.rank),
      positions_(share_.needed_from(setup_.position.step)),
      order_(workload.source->order(layout_, {setup_.seed, setup_.position.epoch})),
      augmentation_key_(augmentation_key(setup_.augmentation_seed, setup_.position.epoch)),
      decoders_(device_, layout_.decoder, static_cast<uint32_t>(layout_.sizes.decoders),
                ledger_of(device_, *setup_.meters)),
      gate_(layout_.sizes.decode_capacity, setup_.meters->host),
      windows_(workload, layout_, device_, *setup_.meters),
      store_(std::make_shared<BatchBufferStore>(
          device_, layout_.batch_buffer_bytes, layout_.varlen_bytes, layout_.shape.batch_buffers,
          std::shared_ptr<Ledger>(setup_.meters, &ledger_of(device_, *setup_.meters)))),
      remote_(make_remote()),
      reading_(workload.source->open({layout_, windows_.device_windows(), windows_.source_memory(),
                                      windows_.host_windows(), *setup_.meters, setup_.seeks,
                                      stopping_, remote_.get(), positions_})),
      scheduler_(workload.program, layout_, share_, setup_.position.step, make_window_queue()) {
  const bool may_spin =
      !workload.is_on_cpu() && !workload.is_host_paced() && !remote_ && threads() < usable_cores();
  store_->work_ready.allow_spinning(may_spin);
  batch_buffer_ready_.allow_spinning(may_spin);
  try {
    store_->reserve(
        divide_up(share_.steps() - setup_.position.step, layout_.shape.batches_per_buffer));
    workers_.reserve(threads());
    for (uint32_t i = 0; i < threads(); ++i)
      workers_.push_back(start_thread([this, i] { work(i); }));
  } catch (...) {
    stop();
    throw;
  }
}

std::unique_ptr<RemoteReading> Pipeline::make_remote() {
  const FetchPlan plan(workload_.source->demand(layout_.read_streams()),
                       layout_.sizes.fetch_capacity);
  if (plan.held_bytes == 0) return nullptr;
  Catalog::Projection projection{{}, order_.is_shuffled()};
  for (const Input& input : workload_.program.inputs) {
    if (input.column) projection.columns.push_back(*input.column);
  }
  std::vector<std::vector<Range>> read_streams;
  if (!workload_.source->reads_rows_singly()) read_streams = order_.read_streams_for(positions_);
  return std::make_unique<RemoteReading>(workload_.catalog(), std::move(read_streams),
                                         std::move(projection), setup_.seeks, plan, setup_.meters,
                                         stopping_);
}

WindowQueue Pipeline::make_window_queue() {
  // Bytes say less about what lists will cost, so a window that is mostly those has more bundles.
  const bool has_lists = 2 * layout_.window.child_buffer.bytes > layout_.window.bytes;
  const WindowQueue::Shape shape{layout_.windows, uint64_t{threads()} * (has_lists ? 4 : 2),
                                 layout_.shape.whole_columns ? layout_.read_streams() : 1};
  return {shape, order_, positions_,
          [this](const Window& window) { return reading_->estimate(window); }};
}

void Pipeline::stop() noexcept {
  Lock lock(store_->mutex);
  stopping_ = true;
  lock.unlock();
  store_->work_ready.notify_all();
  for (std::thread& worker : workers_) worker.join();
  windows_.close();
  lock.lock();
  for (BatchBufferWork& buffer : scheduler_.batch_buffers()) pool().give(std::move(buffer.block));
  store_->close();
}

void Pipeline::work(uint32_t index) noexcept {
  become_background_thread("stoker-worker");
  try {
    const Program& program = workload_.program;
    const Source& source = *workload_.source;
    StageClock clock;
    const std::unique_ptr<BackendWorker> backend = windows_.backend().make_worker(index, clock);
    const std::span buffer = windows_.read_buffer(index);
    const std::unique_ptr<Reader> reader = reading_->make_reader(index, *backend, buffer, clock);
    std::optional<ImageWriter> images;
    if (!program.images.empty()) {
      const ImageWriter::Shared shared{
          program,        source,    decoders_,         gate_,
          *setup_.meters, stopping_, augmentation_key_, workload_.options.skip_bad_images};
      // Rows that come through a window are not read into the buffer, and so leave it free.
      images.emplace(shared, windows_.image_buffer(index),
                     buffer.first(source.reads_rows_singly() ? 0 : buffer.size()),
                     device_.make_copy_stream(), clock);
    }
    BatchWriter writer(program, layout_, windows_, device_, *backend, images ? &*images : nullptr,
                       source.selection().most_copies() > 1);
    serve({clock, *backend, *reader, writer});
  } catch (...) {
    const Lock lock(store_->mutex);
    if (!failure_) failure_ = std::current_exception();
    batch_buffer_ready_.notify_all();
  }
}

void Pipeline::serve(const Worker& worker) {
  EagerLock lock(store_->mutex);
  std::optional<Task> task;
  bool has_spun = false;
  while (!stopping_ && !failure_) {
    if (!task) task = scheduler_.next(*store_);
    if (!task) {
      if (!store_->await_work(lock, has_spun)) continue;
      lock.unlock();
      device_.poll_fences();
      lock.lock();
      continue;
    }
    has_spun = false;
    lock.unlock();
    // Each thread that finds work wakes another, so as many wake as there is work for.
    store_->work_ready.notify_one();
    try {
      const StageClock::Scope parsing(worker.clock, Stage::kParse);
      run(*task, worker);
    } catch (...) {
      task->failure = std::current_exception();
    }
    worker.clock.report(*setup_.meters);
    device_.poll_fences();
    lock.lock();
    const bool finishes_batch_buffer = task->kind == Task::Kind::kFinishBatchBuffer;
    task = scheduler_.complete(std::move(*task), *store_);
    if (finishes_batch_buffer || scheduler_.obstacle()) batch_buffer_ready_.notify_all();
    if (task || workload_.is_on_cpu()) continue;
    // Launching is slow, so other threads are first let go on to what the task has made ready.
    lock.unlock();
    store_->work_ready.notify_one();
    worker.backend.launch();
    worker.clock.report(*setup_.meters);
    lock.lock();
  }
}

void Pipeline::run(Task& task, const Worker& worker) {
  switch (task.kind) {
    case Task::Kind::kOpenWindow:
      task.window->plan = order_.plan(task.window->positions);
      return worker.reader.open(*task.window);
    case Task::Kind::kFill:
      return worker.reader.fill(*task.window, task.cursors);
    case Task::Kind::kAddBatchBuffer:
      task.added = store_->allocate();
      return;
    case Task::Kind::kExchangeBatchBuffer:
      task.batch_buffer->block.varlen_buffer.reset();
      if (task.batch_buffer->block.bytes == task.batch_buffer->wanted_bytes) return;
      task.batch_buffer->block = {};
      task.batch_buffer->block =
          pool().take(device_, Space::kDevice, task.batch_buffer->wanted_bytes, false);
      return;
    case Task::Kind::kGather:
      return worker.writer.gather(task, worker.reader);
    case Task::Kind::kFinishBatchBuffer:
      return worker.writer.finish(*task.batch_buffer);
  }
}

bool Pipeline::await_batch_buffer(Clock::time_point deadline) {
  EagerLock lock(store_->mutex);
  std::deque<BatchBufferWork>& batch_buffers = scheduler_.batch_buffers();
  for (bool has_spun = false; batch_buffers.empty() || !batch_buffers.front().is_finished;) {
    if (const auto error = failure_ ? failure_ : scheduler_.obstacle())
      std::rethrow_exception(error);
    if (Clock::now() >= deadline) return false;
    if (has_spun) batch_buffer_ready_.sleep_until(lock, deadline);
    has_spun = has_spun || !batch_buffer_ready_.spin(lock, Signal::kUsualSpin);
  }
  BatchBufferWork& buffer = batch_buffers.front();
  lock.unlock();

  // The device is polled, since a blocking wait could not be interrupted. A short wait spins; a
  // long one sleeps for a small part of its length so far.
  const Clock::time_point start = Clock::now();
  std::optional<BatchBufferOutcome> outcome = std::move(buffer.outcome);
  while (!outcome && !(outcome = windows_.backend().poll(buffer.job))) {
    const Clock::time_point now = Clock::now();
    if (now >= deadline) {
      windows_.backend().check_health();
      return false;
    }
    if (now - start > Signal::kUsualSpin) std::this_thread::sleep_for((now - start) / 32);
  }
  lock.lock();
  open_.emplace(workload_, layout_, std::move(buffer), std::move(*outcome), store_);
  batch_buffers.pop_front();
  return true;
}

std::optional<Delivery> Pipeline::take(Clock::time_point deadline) {
  if (!open_ && !await_batch_buffer(deadline)) return std::nullopt;
  const OpenBatchBuffer& buffer = *open_;  // NOLINT(bugprone-unchecked-optional-access)
  const auto locate = [this, &buffer](uint64_t step, uint64_t row) {
    const std::span offsets = windows_.offsets(buffer.buffer_index());
    return RowPlace{order_.row_at(share_.span_at(step, row).position),
                    offsets.empty() ? 0 : offsets[row]};
  };
  const uint64_t step = setup_.position.step;
  Delivery delivery = buffer.deliver(step, share_.batch_rows(step), locate);
  delivery.batch.device = setup_.device;
  if (++setup_.position.step == buffer.end_step()) {
    open_.reset();
    const EagerLock lock(store_->mutex);
    store_->count_as_held();
  }
  return delivery;
}

}  // namespace stoker
