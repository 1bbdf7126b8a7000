#include "loader/tables/table_pipeline.h"

#include "base/start_thread.h"
#include "base/text.h"
#include "base/threads.h"
#include "formats/snappy_blocks.h"
#include "loader/tables/slab_lists.h"
#include "stoker/error.h"

namespace stoker {
namespace {

/// On the CPU, gathers are cut up so that threads can share them.
uint64_t rows_in_gather(const Program& program, const Layout& layout, DeviceKind device) {
  if (device != DeviceKind::kCpu) return UINT32_MAX;
  return round_up(2 * kMiB * program.batch_rows / (program.batch_bytes + layout.room.list_room) + 1,
                  256);
}

std::string explain(const Fault& fault, const Program& program) {
  const TensorPlan& tensor = *(
      std::ranges::upper_bound(program.tensors, fault.source, {}, &TensorPlan::first_element) - 1);
  if (fault.kind == FaultKind::kOverCapacity) return explain_capacity(tensor.most_items);
  if (fault.kind == FaultKind::kListLength) return explain_length(tensor.width);
  return explain(fault.kind, program.elements[fault.source]);
}

}  // namespace

TablePipeline::TablePipeline(PipelineSetup setup, const Workload& workload, Layout layout,
                             EpochOrder order)
    : Pipeline(std::move(setup)),
      workload_(workload),
      layout_(std::move(layout)),
      order_(std::move(order)),
      window_layout_(workload_.program, layout_.shape.window_rows, layout_.shape.heap_bytes),
      arena_(device_, Space::kDevice, layout_.arena_bytes, device_ledger()),
      pinned_(device_, Space::kPinned, layout_.pinned_bytes, setup_.meters->host),
      store_(make_store(layout_.slab_bytes, layout_.shape.slabs, layout_.annex_bytes)),
      remote_(make_remote(workload.catalog, order_, workload.columns(),
                          {workload.survey.demand(layout_.lanes), layout_.fetch_room}, stopping_)),
      reader_(workload_, layout_, window_layout_, arena_.data(), setup_.page_index,
              setup_.meters->host, remote_.get()),
      backend_(device_.make_backend({workload_.program, window_layout_, layout_.shape,
                                     arena_.data(), arena_.data() + layout_.scratch_offset,
                                     pinned_.data(), *setup_.meters})),
      dispatcher_(layout_, order_, share_, setup_.position.step, workload_.program,
                  rows_in_gather(workload_.program, layout_, setup_.device.kind), reader_,
                  *store_) {
  const bool may_spin =
      setup_.device.kind != DeviceKind::kCpu && !remote_ && layout_.shape.workers < usable_cores();
  store_->work_ready().allow_spinning(may_spin);
  slab_ready_.allow_spinning(may_spin);
  try {
    store_->reserve(divide_up(share_.steps() - setup_.position.step, layout_.slab_batches));
    workers_.reserve(layout_.shape.workers);
    for (uint32_t i = 0; i < layout_.shape.workers; ++i) {
      workers_.push_back(start_thread([this, i] { work(i); }));
    }
  } catch (...) {
    stop();
    throw;
  }
}

TablePipeline::~TablePipeline() { stop(); }

void TablePipeline::stop() noexcept {
  {
    const std::lock_guard lock(store_->mutex());
    stopping_ = true;
  }
  store_->work_ready().notify_all();
  for (std::thread& worker : workers_) worker.join();
  backend_.reset();
  const std::lock_guard lock(store_->mutex());
  for (SlabWork& slab : dispatcher_.slabs()) pool().give(std::move(slab.block));
  store_->close();
}

void TablePipeline::work(uint32_t index) noexcept {
  become_background_thread("stoker-worker");
  Meters& meters = *setup_.meters;
  meters.host.add(sizeof(parquet::Workspace));
  try {
    StageClock clock;
    const auto workspace =
        std::make_unique<parquet::Workspace>(layout_.thread_allowance, meters, clock, stopping_);
    serve(*backend_->make_worker(index, clock), *workspace, clock);
  } catch (...) {
    const std::lock_guard lock(store_->mutex());
    if (!failure_) failure_ = std::current_exception();
    slab_ready_.notify_all();
  }
  meters.host.remove(sizeof(parquet::Workspace));
}

void TablePipeline::serve(BackendWorker& worker, parquet::Workspace& workspace, StageClock& clock) {
  EntryDecoder decoder(workspace.allowance());
  std::unique_lock lock(store_->mutex());
  std::optional<Task> task;
  bool has_spun = false;
  while (!stopping_ && !failure_) {
    if (!task) task = dispatcher_.next();
    if (!task) {
      store_->await_work(lock, has_spun);
      continue;
    }
    has_spun = false;
    lock.unlock();
    // Each thread that finds work wakes another, so as many wake as there is work for.
    store_->work_ready().notify_one();
    std::exception_ptr failure;
    try {
      const StageClock::Scope parsing(clock, Stage::kParse);
      run(*task, worker, workspace, decoder);
    } catch (...) {
      if (task->kind != Task::Kind::kDecode && task->kind != Task::Kind::kFinishSlab) throw;
      failure = std::current_exception();
    }
    clock.report(*setup_.meters);
    lock_eagerly(lock);
    const bool finishes_slab = task->kind == Task::Kind::kFinishSlab;
    if (failure) Dispatcher::fail(*task, failure);
    task = failure ? std::nullopt : dispatcher_.complete(*task);
    if (finishes_slab || dispatcher_.obstacle()) slab_ready_.notify_all();
    if (task || setup_.device.kind == DeviceKind::kCpu) continue;
    // Launching is slow, so other threads are first let go on to what the task has made ready.
    lock.unlock();
    store_->work_ready().notify_one();
    worker.launch();
    clock.report(*setup_.meters);
    lock_eagerly(lock);
  }
}

void TablePipeline::run(const Task& task, BackendWorker& worker, parquet::Workspace& workspace,
                        EntryDecoder& decoder) {
  switch (task.kind) {
    case Task::Kind::kOpenWindow: {
      const WindowPlan& plan = task.window->plan;
      reader_.open_window(task.window->buffer);
      return worker.open_window(task.window->buffer, static_cast<uint32_t>(plan.positions.size()),
                                plan.permutation);
    }
    case Task::Kind::kDecode:
      for (const uint32_t cursor : task.cursors) {
        reader_.read(cursor, task.window->plan, task.window->number, task.window->buffer, workspace,
                     decoder, worker);
      }
      return worker.flush();
    case Task::Kind::kGather:
      return worker.gather(task.gather);
    case Task::Kind::kFinishSlab:
      if (!workload_.program.keys.empty())
        lay_out_lists(*task.slab, workload_.program, layout_, share_, device_, worker);
      return worker.finish_slab(task.slab->slot);
  }
}

bool TablePipeline::await_slab(Clock::time_point deadline) {
  std::deque<SlabWork>& slabs = dispatcher_.slabs();
  const auto is_finished = [&] { return !slabs.empty() && slabs.front().is_finished; };
  std::unique_lock lock(store_->mutex(), std::defer_lock);
  lock_eagerly(lock);
  for (bool has_spun = false; !is_finished() && !failure_ && !dispatcher_.obstacle();) {
    if (Clock::now() >= deadline) return false;
    if (has_spun) slab_ready_.sleep_until(lock, deadline);
    has_spun = has_spun || !slab_ready_.spin(lock, Signal::kUsualSpin);
  }
  if (!is_finished()) std::rethrow_exception(failure_ ? failure_ : dispatcher_.obstacle());
  SlabWork& slab = slabs.front();
  if (slab.failure) std::rethrow_exception(slab.failure);
  lock.unlock();

  // The device is polled, since a blocking wait could not be interrupted. A short wait spins; a
  // long one sleeps for a small part of its length so far.
  const Clock::time_point start = Clock::now();
  std::optional<SlabFaults> faults;
  while (!(faults = backend_->poll(slab.slot))) {
    const Clock::time_point now = Clock::now();
    if (now >= deadline) {
      backend_->check_health();
      return false;
    }
    if (now - start > Signal::kUsualSpin) std::this_thread::sleep_for((now - start) / 32);
  }

  lock_eagerly(lock);
  open_ = {std::make_shared<Loan>(store_, std::move(slab.block)),
           slab.first_step,
           slab.first_step + slab.batches,
           slab.batch_rows,
           *faults,
           slab.lists,
           std::move(slab.list_items)};
  slabs.pop_front();
  return true;
}

void TablePipeline::throw_if_faulty() const {
  const Program& program = workload_.program;
  const Catalog& catalog = workload_.catalog;
  if (open_.faults.decode != 0) {
    const Fault fault = Fault::unpack(open_.faults.decode);
    if (fault.kind == FaultKind::kRefusedPage) throw PageRefusal();
    if (fault.kind == FaultKind::kRefusedBlock) throw BlockRefusal();
    throw DataError(concat(catalog.locate({fault.row}, program.sources[fault.source].column), ": ",
                           explain(fault.kind, {})));
  }
  if (open_.faults.gather == 0) return;
  const Fault fault = Fault::unpack(open_.faults.gather);
  const uint64_t step = open_.first_step + fault.row / program.batch_rows;
  if (step > setup_.position.step) return;
  const uint64_t row = order_.row_at(share_.span_at(step, fault.row % program.batch_rows).position);
  const Element& element = program.elements[fault.source];
  throw DataError(concat(catalog.locate({row}, program.sources[element.column].column), ": ",
                         explain(fault, program)));
}

std::optional<Delivery> TablePipeline::take(Clock::time_point deadline) {
  if (!open_.loan && !await_slab(deadline)) return std::nullopt;
  throw_if_faulty();

  const Program& program = workload_.program;
  const uint64_t step = setup_.position.step++;
  uint8_t* data = open_.loan->data() + (step - open_.first_step) * program.batch_bytes;
  const auto rows = static_cast<int64_t>(share_.batch_rows(step));
  Batch batch{{}, setup_.device, open_.loan->owner()};
  batch.tensors.reserve(program.tensors.size());
  for (size_t t = 0; t < program.tensors.size(); ++t) {
    const TensorPlan& tensor = program.tensors[t];
    if (tensor.is_ragged()) {
      open_.lists = describe_ragged(tensor, rows, open_.list_items[t], open_.lists, batch.tensors);
      continue;
    }
    batch.tensors.push_back(
        {data, tensor.dtype, tensor.is_matrix ? 2 : 1, {rows, tensor.width, 1, 1}});
    data += tensor.bytes(open_.batch_rows);
  }
  if (step + 1 == open_.end_step) {
    open_ = {};
    std::unique_lock lock(store_->mutex(), std::defer_lock);
    lock_eagerly(lock);
    store_->count_as_held();
  }
  return Delivery{std::move(batch)};
}

}  // namespace stoker
