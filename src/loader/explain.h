#pragma once

#include "loader/memory/planner.h"

namespace stoker {

Explanation explain_plan(const Workload& workload, const Planner& planner);

}  // namespace stoker
