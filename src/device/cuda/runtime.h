#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_runtime_api.h>

namespace stoker::cuda {

/// Throws `OutOfMemoryError` or `Error` unless the call that was to `action` succeeded.
void check(cudaError_t status, const char* action);
void check(CUresult status, const char* action);

/// Driver functions, found at run time so that Stoker loads on a machine with no driver.
struct Driver {
  PFN_cuGetErrorString_v6000 error_string;
  PFN_cuDeviceGetAttribute_v2000 device_attribute;
  PFN_cuDeviceCanAccessPeer_v4000 can_access_peer;
  PFN_cuDevicePrimaryCtxGetState_v7000 context_state;
  PFN_cuDevicePrimaryCtxRetain_v7000 retain_context;
  PFN_cuCtxPushCurrent_v4000 push_context;
  PFN_cuCtxPopCurrent_v4000 pop_context;
  PFN_cuCtxRecordEvent_v12050 record_context;
  PFN_cuModuleLoadData_v2000 load_module;
  PFN_cuModuleUnload_v2000 unload_module;
  PFN_cuMemCreate_v10020 create_memory;
  PFN_cuMemRelease_v10020 release_memory;
  PFN_cuMemAddressReserve_v10020 reserve_addresses;
  PFN_cuMemAddressFree_v10020 free_addresses;
  PFN_cuMemMap_v10020 map;
  PFN_cuMemUnmap_v10020 unmap;
  PFN_cuMemSetAccess_v10020 set_access;
};

const Driver& driver();

/// Makes a context current, and puts the thread's own back afterwards. It also keeps the thread's
/// calls from being refused while the program captures a CUDA graph.
class ContextScope {
 public:
  explicit ContextScope(CUcontext context) noexcept;
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_;
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace stoker::cuda
