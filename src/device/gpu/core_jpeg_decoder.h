#pragma once

#include "device/gpu/runtime.h"
#include "device/jpeg_decoder.h"

namespace stoker::gpu {

/// Stoker's own decoder, which runs on the GPU's cores.
std::unique_ptr<JpegDecoder> make_core_jpeg_decoder(Runtime& runtime);

}  // namespace stoker::gpu
