#include "dataset/selections/resampled.h"

#include "base/archive.h"

namespace stoker {

SelectionPtr load_resampled(Archive& /*archive*/) { throw Malformed("it is resampled"); }

}  // namespace stoker
