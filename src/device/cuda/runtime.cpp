#include "device/cuda/runtime.h"

#include "base/text.h"
#include "stoker/error.h"

namespace stoker::cuda {
namespace {

[[noreturn]] void fail(bool out_of_memory, const char* action, const char* cause) {
  const std::string message = concat("CUDA could not ", action, ": ", cause);
  if (out_of_memory) throw OutOfMemoryError(message);
  throw Error(message);
}

template <class Function>
void find(Function& function, const char* name) {
  constexpr unsigned kOldestDriver = 12050;
  void* address = nullptr;
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion(name, &address, kOldestDriver, cudaEnableDefault, nullptr);
  if (status != cudaSuccess || address == nullptr) {
    throw Error(concat("the NVIDIA driver lacks ", name, ": Stoker needs release 555 or later"));
  }
  function = reinterpret_cast<Function>(address);
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  fail(status == cudaErrorMemoryAllocation, action, cudaGetErrorString(status));
}

void check(CUresult status, const char* action) {
  if (status == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  driver().error_string(status, &cause);
  fail(status == CUDA_ERROR_OUT_OF_MEMORY, action, cause != nullptr ? cause : "unknown error");
}

const Driver& driver() {
  static const Driver kDriver = [] {
    Driver found{};
    find(found.error_string, "cuGetErrorString");
    find(found.device_attribute, "cuDeviceGetAttribute");
    find(found.can_access_peer, "cuDeviceCanAccessPeer");
    find(found.context_state, "cuDevicePrimaryCtxGetState");
    find(found.retain_context, "cuDevicePrimaryCtxRetain");
    find(found.push_context, "cuCtxPushCurrent");
    find(found.pop_context, "cuCtxPopCurrent");
    find(found.record_context, "cuCtxRecordEvent");
    find(found.load_module, "cuModuleLoadData");
    find(found.unload_module, "cuModuleUnload");
    find(found.create_memory, "cuMemCreate");
    find(found.release_memory, "cuMemRelease");
    find(found.reserve_addresses, "cuMemAddressReserve");
    find(found.free_addresses, "cuMemAddressFree");
    find(found.map, "cuMemMap");
    find(found.unmap, "cuMemUnmap");
    find(found.set_access, "cuMemSetAccess");
    return found;
  }();
  return kDriver;
}

// Destructors use it, during exit too, so a failure is left for the next call to report.
// NOLINTBEGIN(bugprone-exception-escape): there is a context only once the driver is loaded.
ContextScope::ContextScope(CUcontext context) noexcept
    : pushed_(driver().push_context(context) == CUDA_SUCCESS) {
  if (pushed_) cudaThreadExchangeStreamCaptureMode(&mode_);
}

ContextScope::~ContextScope() {
  if (!pushed_) return;
  cudaThreadExchangeStreamCaptureMode(&mode_);
  CUcontext popped = nullptr;
  driver().pop_context(&popped);
}
// NOLINTEND(bugprone-exception-escape)

}  // namespace stoker::cuda
