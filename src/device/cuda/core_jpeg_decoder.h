#pragma once

#include "device/cuda/runtime.h"
#include "device/jpeg_decoder.h"

namespace stoker::cuda {

/// Stoker's own decoder, which runs on the GPU's cores.
std::unique_ptr<JpegDecoder> make_core_jpeg_decoder(CUcontext context, int device);

}  // namespace stoker::cuda
