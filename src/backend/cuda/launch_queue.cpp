#include "backend/cuda/launch_queue.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace stoker::cuda {

LaunchQueue::LaunchQueue(const ProgramView& program, const IdTable* ids,
                         const Landing::Shape& landing, uint32_t windows, Meters& meters)
    : own_gathering_(landing.areas > 1 && !getenv("X_NOG") ? make_stream() : nullptr),
      gathering_(own_gathering_ ? own_gathering_ : decoding_),
      program_(program),
      landing_(landing, {program.columns, ids, program.heap}, decoding_, meters),
      is_gathered_(windows),
      gather_timer_(Stage::kGather, meters) {}

LaunchQueue::~LaunchQueue() {
  cudaStreamSynchronize(gathering_.get());
  gather_timer_.collect();
}

uint64_t LaunchQueue::upload(const Staged& staged) { return submit(staged); }

void LaunchQueue::await_upload(uint64_t number, uint8_t* pinned) {
  uint64_t& word = *reinterpret_cast<uint64_t*>(pinned);
  if (number == 0 || std::atomic_ref(word).load() == Staged::kCopied) return;
  submit(Flush{number});
  await(word, Staged::kCopied);
}

void LaunchQueue::await(uint64_t& word, uint64_t least) {
  for (uint64_t sleeps = 1; std::atomic_ref(word).load() < least; ++sleeps) {
    std::this_thread::sleep_for(
        std::chrono::microseconds(std::min<uint64_t>(sleeps * sleeps, 2000)));
    if (sleeps % 32 == 0) check_health();
  }
}

void LaunchQueue::write(void* device, const void* host, uint64_t bytes) {
  check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, decoding_.get()),
        "upload the features");
}

void LaunchQueue::clear(void* device, uint64_t bytes) {
  check(cudaMemsetAsync(device, 0, bytes, decoding_.get()), "clear memory");
}

void LaunchQueue::open_window(uint32_t window, std::span<uint8_t> flags) {
  submit(OpenWindow{window, flags});
}

void LaunchQueue::move(uint8_t* window, const ListMove& move) { submit(Move{window, move}); }

void LaunchQueue::gather(const uint8_t* window, const Gather& job, const DeviceLists& slab) {
  submit(GatherRows{window, job, slab});
}

void LaunchQueue::lay_out(const ListJob& job, const DeviceLists& slab) {
  slab.report->are_lists_judged = 0;
  submit(LayOut{job, slab});
  await(slab.report->are_lists_judged, 1);
}

void LaunchQueue::report(const DeviceLists& slab) {
  if (program_.key_count > 0) submit(Report{slab.state, slab.report});
}

void LaunchQueue::check_health() {
  const cudaError_t status = cudaStreamQuery(gathering_.get());
  if (status != cudaErrorNotReady) check(status, "complete its work");
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

uint64_t LaunchQueue::submit(const Command& command) {
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  waiting_.push_back(command);
  if (std::holds_alternative<Staged>(command)) ++uploads_submitted_;
  const uint64_t ticket = uploads_submitted_;
  if (std::exchange(is_launching_, true)) return ticket;
  while (!waiting_.empty()) {
    launching_.clear();
    launching_.swap(waiting_);
    lock.unlock();
    try {
      for (const Command& next : launching_) {
        std::visit([this](const auto& work) { this->launch(work); }, next);
      }
    } catch (...) {
      lock.lock();
      failure_ = std::current_exception();
      throw;
    }
    lock.lock();
  }
  is_launching_ = false;
  return ticket;
}

void LaunchQueue::launch(const Staged& staged) { landing_.add(staged); }

void LaunchQueue::launch(Flush flush) {
  if (flush.upload > landing_.launched()) landing_.launch();
}

void LaunchQueue::order(const Stream& first, const Stream& then) {
  if (&first == &then) return;
  record(order_, first);
  wait_for(order_, then);
}

void LaunchQueue::launch(const OpenWindow& open) {
  if (is_gathered_[open.window]) order(gathering_, decoding_);
  is_gathered_[open.window] = false;
  clear(open.flags.data(), open.flags.size());
}

void LaunchQueue::launch(const Move& move) {
  landing_.launch();
  launch_move(move.window, {program_.heap}, move.move, decoding_.get());
}

void LaunchQueue::launch(const GatherRows& gather) {
  if (const uint32_t window = gather.job.window; !is_gathered_[window]) {
    if (landing_.has_rows_of(window)) landing_.launch();
    order(decoding_, gathering_);
    is_gathered_[window] = true;
  }
  gather_timer_.time(gathering_, [&] {
    launch_gather(program_, gather.window, gather.job, gather.slab.state, gather.slab.report,
                  gathering_.get());
    launch_stash(program_, gather.slab, gather.window, gather.job, gathering_.get());
  });
}

void LaunchQueue::launch(const LayOut& lay_out) {
  gather_timer_.time(gathering_,
                     [&] { launch_layout(program_, lay_out.slab, lay_out.job, gathering_.get()); });
}

void LaunchQueue::launch(const Report& report) {
  launch_report(report.state, report.report, gathering_.get());
}

}  // namespace stoker::cuda
