#pragma once

#include "device/cpu/kernels.h"

namespace stoker::cpu {

/// Writes each batch's ragged tensors if `judge` allows, and sets the outcome's `items`. Raises its
/// fault if one has too many.
void lay_out(const ProgramView& program, const RaggedStaging& staging, const BatchBufferJob& job,
             BatchBufferOutcome& outcome, const Kernels& kernels);

}  // namespace stoker::cpu
