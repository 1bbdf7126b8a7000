#pragma once

#include "dataset/selections/selection.h"

namespace stoker {

/// Reads what a resampled selection's `save` wrote.
SelectionPtr load_resampled(Archive& archive);

}  // namespace stoker
