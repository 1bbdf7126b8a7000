#pragma once

#include "device/backend.h"

namespace stoker {

/// Whether a `CaptureScope` lives.
bool is_capture_declared();

/// Calls `Device::record_fences`, unless a `CaptureScope` lives.
void record_fences_outside_captures(Device& device);

}  // namespace stoker
