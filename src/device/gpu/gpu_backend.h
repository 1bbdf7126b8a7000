#pragma once

#include "device/backend.h"
#include "device/gpu/runtime.h"

namespace stoker::gpu {

std::unique_ptr<Backend> make_backend(Runtime& runtime, const BackendSetup& setup);

}  // namespace stoker::gpu
