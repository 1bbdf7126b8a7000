#include "base/meters.h"

// NVTX is headers only, and comes with CUDA. Without them there are no ranges.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace stoker {
namespace {

constexpr std::array<const char*, kStageCount> kStageNames = {"read",   "decompress", "parse",
                                                              "upload", "decode",     "gather"};

struct Ranges {
  Ranges() {
    for (size_t i = 0; domain != nullptr && i < kStageCount; ++i) {
      nvtxEventAttributes_t& stage = stages.at(i);
      stage.version = NVTX_VERSION;
      stage.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
      stage.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
      stage.message.registered = nvtxDomainRegisterStringA(domain, kStageNames.at(i));
    }
  }

  /// Null unless a profiler has injected itself.
  nvtxDomainHandle_t domain = nvtxDomainCreateA("stoker");
  std::array<nvtxEventAttributes_t, kStageCount> stages{};
};

// Made as the library loads: a first use on some thread could be caught halfway by a fork.
const Ranges kRanges;  // NOLINT(bugprone-throwing-static-initialization)

}  // namespace

bool StageClock::has_profiler() { return kRanges.domain != nullptr; }

void StageClock::switch_range(Stage from, Stage to) {
  if (from == to) return;
  if (from != Stage::kNone) nvtxDomainRangePop(kRanges.domain);
  if (to != Stage::kNone) {
    nvtxDomainRangePushEx(kRanges.domain, &kRanges.stages.at(static_cast<size_t>(to)));
  }
}

}  // namespace stoker

#else

namespace stoker {

bool StageClock::has_profiler() { return false; }
void StageClock::switch_range(Stage /*from*/, Stage /*to*/) {}

}  // namespace stoker

#endif
