#include "loader/records/record_pipeline.h"

#include "base/start_thread.h"
#include "base/threads.h"

namespace stoker {

RecordPipeline::RecordPipeline(PipelineSetup setup, const RecordWorkload& workload,
                               const RecordLayout& layout, EpochOrder order, bool skips_bad_images)
    : Pipeline(std::move(setup)),
      workload_(workload),
      layout_(layout),
      order_(std::move(order)),
      epoch_(setup_.position.epoch),
      skips_bad_images_(skips_bad_images),
      decoders_(device_, layout.decoder, layout.decoders, device_ledger()),
      gate_(layout.decode_room, setup_.meters->host),
      arena_(cpu_device(), Space::kDevice, layout.arena_bytes, setup_.meters->host),
      pinned_(device_, Space::kPinned, layout.pinned_bytes, setup_.meters->host),
      store_(make_store(layout.slab_bytes, layout.slabs, layout.annex_bytes)),
      remote_(make_remote(workload.catalog, order_, workload.columns(),
                          {workload.source->demand(layout.lanes), layout.fetch_room}, stopping_)),
      supply_(workload.source->open({layout_.reading, layout.lanes, *setup_.meters,
                                     setup_.page_index, stopping_, remote_.get(),
                                     share_.needed_from(setup_.position.step)})),
      dispatcher_(workload.program, layout_, order_, share_, setup_.position.step, windows_,
                  drafts_, *store_) {
  uint8_t* uncarved = arena_.data();
  const auto carve = [&](uint64_t bytes) { return std::exchange(uncarved, uncarved + bytes); };
  for (uint32_t i = 0; i < layout.windows && layout.feeds > 0; ++i) {
    windows_.emplace_back(layout.window_rows * workload.sizes.handle_bytes, layout.window_room,
                          carve(layout.window_bytes));
  }
  for (uint32_t i = 0; i < layout.slabs; ++i) {
    drafts_.emplace_back(workload, layout.list_room, setup_.device.kind != DeviceKind::kCpu,
                         carve(layout.draft_bytes));
  }
  setup_.meters->host.add(layout.other_host_bytes);
  try {
    store_->reserve(share_.steps() - setup_.position.step);
    workers_.reserve(layout.workers);
    for (uint32_t i = 0; i < layout.workers; ++i) {
      uint8_t* const reads = layout.pinned_bytes > 0 ? pinned_.data() + i * layout.read_bytes
                                                     : carve(layout.read_bytes);
      uint8_t* const row = layout.row_bytes > 0 ? carve(layout.row_bytes) : nullptr;
      workers_.push_back(start_thread([this, reads, row] { work(reads, row); }));
    }
  } catch (...) {
    stop();
    throw;
  }
}

RecordPipeline::~RecordPipeline() { stop(); }

void RecordPipeline::stop() noexcept {
  {
    const std::lock_guard lock(store_->mutex());
    stopping_ = true;
  }
  store_->work_ready().notify_all();
  for (std::thread& worker : workers_) worker.join();
  setup_.meters->host.remove(layout_.other_host_bytes);
  const std::lock_guard lock(store_->mutex());
  for (RecordDispatcher::Work& batch : dispatcher_.batches()) pool().give(std::move(batch.slab));
  store_->close();
}

void RecordPipeline::work(uint8_t* read_buffer, uint8_t* row_buffer) noexcept {
  become_background_thread("stoker-worker");
  try {
    StageClock clock;
    const std::unique_ptr<Courier> courier = device_.make_courier();
    const ChunkWriter::Shared shared{
        workload_,        decoders_, gate_,
        *setup_.meters,   stopping_, augmentation_key(setup_.augmentation_seed, epoch_),
        skips_bad_images_};
    // Rows that come through a window are not read into the buffer, and so leave it free.
    const std::span staging(read_buffer, workload_.sizes.is_random_access ? 0 : layout_.read_bytes);
    Worker worker{clock,
                  *courier,
                  {shared, row_buffer, staging, *courier, clock},
                  supply_->make_reader({read_buffer, layout_.read_bytes}, clock)};
    serve(worker);
  } catch (...) {
    const std::lock_guard lock(store_->mutex());
    if (!failure_) failure_ = std::current_exception();
    batch_ready_.notify_all();
  }
}

void RecordPipeline::serve(Worker& worker) {
  std::unique_lock lock(store_->mutex());
  std::optional<Task> task;
  bool has_spun = false;
  while (!stopping_ && !failure_) {
    if (!task) task = dispatcher_.next();
    if (!task) {
      store_->await_work(lock, has_spun);
      continue;
    }
    lock.unlock();
    // Each thread that finds work wakes another, so as many wake as there is work for.
    store_->work_ready().notify_one();
    std::exception_ptr failure;
    try {
      run(*task, worker);
    } catch (...) {
      failure = std::current_exception();
      worker.writer.forget();
    }
    worker.clock.report(*setup_.meters);
    lock.lock();
    const bool finishes_batch = task->kind == Task::Kind::kFinish;
    task = dispatcher_.complete(*task, failure);
    if (finishes_batch || dispatcher_.obstacle()) batch_ready_.notify_all();
    // The window that a chunk has let go of need not wait for its batch to be finished.
    if (task) store_->work_ready().notify_one();
  }
}

void RecordPipeline::run(const Task& task, Worker& worker) {
  if (task.kind == Task::Kind::kChunk) return write_chunk(task, worker);
  if (task.kind == Task::Kind::kFinish) return finish_batch(*task.batch, worker);
  worker.reader->fill(task.feed, task.window->plan, *task.window->rows);
}

void RecordPipeline::write_chunk(const Task& task, Worker& worker) {
  class Writing final : public TileSink {
   public:
    Writing(const Task& chunk, ChunkWriter& writer)
        : chunk_(chunk), writer_(writer), index_(chunk.index) {}

    void add(const RowTile& tile) override {
      writer_.add(*chunk_.batch->draft, std::exchange(index_, index_ + tile.rows), tile,
                  chunk_.span.stand_in);
    }
    void flush() override { writer_.flush(*chunk_.batch->draft); }

   private:
    const Task& chunk_;
    ChunkWriter& writer_;
    uint32_t index_;
  };

  Writing writing(task, worker.writer);
  worker.reader->deliver({task.window->plan, task.window->rows, task.span}, writing);
  writing.flush();
  const StageClock::Scope uploading(worker.clock, Stage::kUpload);
  worker.courier.wait();
}

void RecordPipeline::finish_batch(RecordDispatcher::Work& batch, Worker& worker) {
  const StageClock::Scope gathering(worker.clock, Stage::kGather);
  const uint64_t list_bytes = batch.draft->settle(worker.courier);
  std::unique_ptr<Memory>& annex = batch.slab.annex;
  const uint64_t bytes = std::min(round_up(list_bytes, 2 * kMiB), layout_.annex_bytes);
  if (bytes > 0 && (!annex || batch.slab.annex_bytes != bytes)) {
    annex.reset();
    annex = device_.allocate(Space::kDevice, batch.slab.annex_bytes = bytes);
  }
  batch.delivery = batch.draft->finish(annex ? annex->data() : nullptr, worker.courier);
}

std::optional<Delivery> RecordPipeline::take(Clock::time_point deadline) {
  std::deque<RecordDispatcher::Work>& batches = dispatcher_.batches();
  const auto is_finished = [&] { return !batches.empty() && batches.front().is_finished; };
  std::unique_lock lock(store_->mutex());
  if (!batch_ready_.wait_until(
          lock, deadline, [&] { return is_finished() || failure_ || dispatcher_.obstacle(); })) {
    return std::nullopt;
  }
  if (!is_finished()) std::rethrow_exception(failure_ ? failure_ : dispatcher_.obstacle());
  Delivery delivery = std::move(batches.front().delivery);
  Block slab = std::move(batches.front().slab);
  batches.pop_front();
  store_->count_as_held();
  lock.unlock();

  ++setup_.position.step;
  delivery.batch.device = setup_.device;
  delivery.batch.owner = std::make_shared<Loan>(store_, std::move(slab))->owner();
  return delivery;
}

}  // namespace stoker
