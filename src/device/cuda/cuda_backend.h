#pragma once

#include "device/backend.h"
#include "device/cuda/runtime.h"

namespace stoker::cuda {

std::unique_ptr<Backend> make_backend(CUcontext context, const BackendSetup& setup);

}  // namespace stoker::cuda
