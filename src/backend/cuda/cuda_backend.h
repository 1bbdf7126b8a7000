#pragma once

#include "backend/backend.h"
#include "backend/cuda/runtime.h"

namespace stoker::cuda {

std::unique_ptr<Backend> make_backend(CUcontext context, const BackendSetup& setup);

}  // namespace stoker::cuda
