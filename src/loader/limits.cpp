#include "loader/limits.h"

#include "base/text.h"
#include "base/threads.h"
#include "stoker/error.h"

namespace stoker {

Limits choose_limits(const LoaderOptions& options, const Limits& with_three_batches,
                     uint64_t fetching) {
  Limits limits;
  limits.device = options.memory.value_or(std::max(kDefaultMemory, with_three_batches.device));
  limits.host = options.host_memory.value_or(
      options.memory.value_or(std::max(limits.device, with_three_batches.host)));
  if (options.memory) return limits;
  fetching = std::min(fetching, 8 * kDefaultMemory);
  if (options.device == DeviceKind::kCpu) limits.device += fetching;
  if (!options.host_memory) limits.host += fetching;
  return limits;
}

void require_room(const LoaderOptions& options, const Limits& limits,
                  const std::function<Limits(uint64_t memory)>& least_need,
                  const std::function<std::string(uint64_t memory)>& explain) {
  const uint64_t given = options.memory.value_or(kDefaultMemory);
  Limits need = least_need(given);
  if (limits.holds(need)) return;
  if (need.device <= limits.device && options.host_memory) {
    throw BudgetError(concat("host_memory of ", format_bytes(limits.host), " is too small for ",
                             "this loader: pass host_memory=", need.host, " (",
                             format_bytes(need.host), ") or more"),
                      need.host);
  }
  // More memory means a wider default shuffle, which needs more in turn, but never all of it.
  uint64_t required = given;
  while (true) {
    const uint64_t bytes = std::max(need.device, options.host_memory ? 0 : need.host);
    if (bytes <= required) break;
    required = round_up(bytes, 64 * kKiB);
    need = least_need(required);
  }
  throw BudgetError(concat("memory of ", format_bytes(given),
                           " is too small for this loader: ", "pass memory=", required, " (",
                           format_bytes(required), ") or more. ", explain(required)),
                    required);
}

bool is_affordable(const std::function<void()>& settle) try {
  settle();
  return true;
} catch (const BudgetError&) {
  return false;
}

uint32_t default_threads(bool is_remote) {
  constexpr uint32_t kMost = 16;
  if (is_remote) return kMost;
  const uint32_t cores = usable_cores();
  return std::min(kMost, cores > 4 ? cores - 1 : cores);  // One is for the caller.
}

}  // namespace stoker
