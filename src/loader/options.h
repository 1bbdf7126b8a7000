#pragma once

#include "features/program.h"
#include "stoker/loader.h"

namespace stoker {

/// Returns `options`, or throws `std::invalid_argument`; or `Error`, if the device is not there.
LoaderOptions checked(const LoaderOptions& options, const std::vector<Feature>& features);

void check_placement(const Placement& placement, DeviceKind device);

/// For a dataset of `rows`.
ProgramOptions program_options(const LoaderOptions& options, uint64_t rows);

}  // namespace stoker
