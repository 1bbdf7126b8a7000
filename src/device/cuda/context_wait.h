#pragma once

#include <optional>
#include <vector>

#include "device/cuda/runtime.h"

namespace stoker::cuda {

/// Waits for the work queued on all of a context's streams, and leaves graph captures intact.
///
/// `cuCtxRecordEvent` and `cuCtxSynchronize` invalidate every capture in the context, whatever its
/// mode and thread, and nothing tells whether there is one. `cudaFree` spares captures, but holds
/// up all launches while it waits. Unloading an empty module does neither, though it spins. CUDA
/// does not promise that it waits, so that is checked before it is relied on.
class ContextWait {
 public:
  explicit ContextWait(CUcontext context);

  /// For one thread at a time.
  void wait();

 private:
  bool restock();
  bool unload();
  bool check_that_unloading_waits();

  CUcontext context_;
  std::vector<CUmodule> modules_;
  std::optional<bool> unloading_waits_;
};

}  // namespace stoker::cuda
