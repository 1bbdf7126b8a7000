#pragma once

#include "device/gpu/runtime.h"

namespace stoker::simulated {

/// These throw an `Error` for any index but 0.
void require(int index);
gpu::Runtime& open(int index);

}  // namespace stoker::simulated
