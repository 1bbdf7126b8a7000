// Takes the place of device/cuda in a CPU-only build.

#include "device/cuda/open.h"
#include "stoker/stoker.h"

namespace stoker {
namespace {

constexpr const char* kReason =
    "this is a CPU-only build of Stoker: it was compiled without CUDA's compiler, nvcc";

[[noreturn]] void refuse() { throw Error(std::string("cannot use CUDA: ") + kReason); }

}  // namespace

bool built_with_cuda() { return false; }
std::optional<std::string> cuda_obstacle() { return kReason; }

void cuda::require(int /*index*/) { refuse(); }
void require_nvjpeg(const std::vector<std::string>& /*folders*/) { refuse(); }
gpu::Runtime& cuda::open(int /*index*/) { refuse(); }

}  // namespace stoker
