#include "device/cuda/context_wait.h"

#include <pthread.h>

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

#include "device/cuda/stream.h"

namespace stoker::cuda {

ContextWait::ContextWait(CUcontext context) : context_(context) {
  const ContextScope scope(context);
  restock();
}

// Loading does hold up launches until the GPU is idle, so it is done seldom, for many waits.
bool ContextWait::restock() {
  constexpr size_t kStock = 256;
  constexpr const char* kEmptyModule = ".version 7.0\n.target sm_75\n.address_size 64\n";
  CUmodule module = nullptr;
  while (modules_.size() < kStock && driver().load_module(&module, kEmptyModule) == CUDA_SUCCESS) {
    modules_.push_back(module);
  }
  return !modules_.empty();
}

bool ContextWait::unload() {
  if (modules_.empty() && !restock()) return false;
  const CUresult status = driver().unload_module(modules_.back());
  modules_.pop_back();
  return status == CUDA_SUCCESS;
}

bool ContextWait::check_that_unloading_waits() {
  if (modules_.empty()) return false;
  const auto finish_slowly = [](void* flag) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    *static_cast<std::atomic<bool>*>(flag) = true;
  };
  std::atomic<bool> is_finished = false;
  Stream stream;
  // The driver starts a thread for such calls and keeps it, which must not inherit our name.
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  pthread_setname_np(pthread_self(), "cuda-callbacks");
  const cudaError_t status = cudaLaunchHostFunc(stream.get(), finish_slowly, &is_finished);
  pthread_setname_np(pthread_self(), name.data());
  check(status, "queue a call");
  const bool waited = unload() && is_finished;
  stream.finish();
  return waited;
}

void ContextWait::wait() {
  const ContextScope scope(context_);
  if (!unloading_waits_.has_value()) unloading_waits_ = check_that_unloading_waits();
  if (*unloading_waits_ && unload()) return;
  // A spoilt capture is an error, whereas reusing memory too soon would give a wrong batch.
  const Event event(Event::Use::kSleeping);
  check(driver().record_context(context_, event.get()), "fence a batch");
  event.sleep_until_passed();
}

}  // namespace stoker::cuda
