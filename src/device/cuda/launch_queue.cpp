#include "device/cuda/launch_queue.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace stoker::cuda {

LaunchQueue::LaunchQueue(const ProgramView& program, const IdTable* ids,
                         const Landing::Shape& landing, Meters& meters)
    : program_(program),
      landing_(landing, {program.columns, ids, program.heap}, stream_, meters),
      gather_timer_(Stage::kGather, meters) {}

LaunchQueue::~LaunchQueue() {
  cudaStreamSynchronize(stream_.get());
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
  launch_waiting();
  for (uint64_t sleeps = 1; std::atomic_ref(word).load() < least; ++sleeps) {
    std::this_thread::sleep_for(
        std::chrono::microseconds(std::min<uint64_t>(sleeps * sleeps, 2000)));
    if (sleeps % 32 == 0) check_health();
  }
}

void LaunchQueue::write(void* device, const void* host, uint64_t bytes) {
  check(cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream_.get()),
        "upload the features");
}

void LaunchQueue::clear(void* device, uint64_t bytes) { submit(Clear{device, bytes}); }

void LaunchQueue::move(uint32_t number, uint8_t* window, const ListMove& move) {
  submit(Move{number, window, move});
}

void LaunchQueue::gather(const uint8_t* window, const Gather& job, const DeviceLists& slab) {
  submit(GatherRows{window, job, slab});
}

void LaunchQueue::lay_out(const ListJob& job, const DeviceLists& slab) {
  slab.report->are_lists_judged = 0;
  submit(LayOut{job, slab});
  await(slab.report->are_lists_judged, 1);
}

void LaunchQueue::check_health() {
  const cudaError_t status = cudaStreamQuery(stream_.get());
  if (status != cudaErrorNotReady) check(status, "complete its work");
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

uint64_t LaunchQueue::submit(const Command& command) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back(command);
  if (std::holds_alternative<Staged>(command)) ++uploads_submitted_;
  return uploads_submitted_;
}

void LaunchQueue::launch_waiting() {
  std::unique_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  if (std::exchange(is_launching_, true)) return;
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
}

void LaunchQueue::launch(const Staged& staged) { landing_.add(staged); }

void LaunchQueue::launch(Flush flush) {
  if (flush.upload > landing_.launched()) landing_.launch();
}

void LaunchQueue::launch(const Clear& clear) {
  check(cudaMemsetAsync(clear.device, 0, clear.bytes, stream_.get()), "clear memory");
}

void LaunchQueue::launch(const Move& move) {
  landing_.complete(move.number);
  launch_move(move.window, {program_.heap}, move.move, stream_.get());
}

void LaunchQueue::launch(const GatherRows& gather) {
  landing_.complete(gather.job.window);
  gather_timer_.time(stream_, [&] {
    launch_gather(program_, gather.window, gather.job, gather.slab.state, gather.slab.report,
                  stream_.get());
    launch_stash(program_, gather.slab, gather.window, gather.job, stream_.get());
  });
}

void LaunchQueue::launch(const LayOut& lay_out) {
  gather_timer_.time(stream_,
                     [&] { launch_layout(program_, lay_out.slab, lay_out.job, stream_.get()); });
}

}  // namespace stoker::cuda
