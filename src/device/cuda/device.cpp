#include <atomic>
#include <map>
#include <mutex>

#include "base/fork.h"
#include "base/text.h"
#include "device/cuda/core_jpeg_decoder.h"
#include "device/cuda/cuda_backend.h"
#include "device/cuda/fences.h"
#include "device/cuda/memory.h"
#include "device/cuda/nvjpeg.h"
#include "device/cuda/nvjpeg_decoder.h"
#include "stoker/stoker.h"

namespace stoker {
namespace {

constexpr const char* kForked =
    "the driver was started before this process was forked; use the 'spawn' start method";

CUcontext retain_context(int device) {
  CUcontext context = nullptr;
  cuda::check(cuda::driver().retain_context(&context, device), "open the GPU");
  return context;
}

/// The GPUs that can read `device`'s memory. Asking makes no context on them.
std::vector<int> find_peers(int device) {
  int count = 0;
  cuda::check(cudaGetDeviceCount(&count), "count the GPUs");
  std::vector<int> peers;
  for (int other = 0; other < count; ++other) {
    int can_read = 0;
    if (other != device &&
        cuda::driver().can_access_peer(&can_read, other, device) == CUDA_SUCCESS && can_read != 0) {
      peers.push_back(other);
    }
  }
  return peers;
}

class StreamCourier final : public Courier {
 public:
  explicit StreamCourier(CUcontext context) : scope_(context) {}
  StreamCourier(const StreamCourier&) = delete;
  StreamCourier& operator=(const StreamCourier&) = delete;
  ~StreamCourier() override { cudaStreamSynchronize(stream_.get()); }

  // From pageable memory, the driver has taken its own copy by the time that it returns.
  void copy(uint8_t* to, const uint8_t* from, uint64_t bytes) override {
    cuda::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_.get()), "copy rows");
    is_busy_ = true;
  }

  void wait() override {
    if (std::exchange(is_busy_, false)) cuda::sleep_until_done(stream_, done_);
  }

 private:
  cuda::ContextScope scope_;
  cuda::Stream stream_ = cuda::make_stream();
  cuda::Event done_ = cuda::make_event(cudaEventDisableTiming | cudaEventBlockingSync);
  bool is_busy_ = false;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index)
      : index_(index),
        context_(retain_context(index)),
        peers_(find_peers(index)),
        fences_(context_, peers_) {}

  std::unique_ptr<Memory> allocate(Space space, uint64_t bytes) override {
    if (space == Space::kJpegEngines) return cuda::make_nvjpeg_decoder(context_, index_, bytes);
    if (space == Space::kJpegCores) return cuda::make_core_jpeg_decoder(context_, index_);
    return cuda::allocate(context_, index_, space, bytes, peers_);
  }
  std::unique_ptr<Fence> fence() override { return fences_.make(); }
  void record_fences() override { fences_.record(); }
  std::unique_ptr<Backend> make_backend(const BackendSetup& setup) override {
    return cuda::make_backend(context_, setup);
  }

  std::unique_ptr<Courier> make_courier() override {
    return std::make_unique<StreamCourier>(context_);
  }

  uint32_t count_jpeg_engines() override {
    const std::lock_guard lock(mutex_);
    if (!jpeg_engines_) jpeg_engines_ = cuda::count_jpeg_engines(context_, index_);
    return *jpeg_engines_;
  }

 private:
  int index_;
  CUcontext context_;
  std::vector<int> peers_;
  cuda::Fences fences_;
  std::mutex mutex_;
  std::optional<uint32_t> jpeg_engines_;
};

struct Devices {
  std::mutex mutex;
  std::map<int, CudaDevice> by_index;
};

}  // namespace

bool built_with_cuda() { return true; }

std::optional<std::string> cuda_obstacle() {
  // A child that calls into an inherited driver may hang on a lock that no thread holds.
  static std::atomic<int64_t> started_in = -1;
  if (started_in >= 0 && started_in != fork_generation()) return kForked;

  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) {
    started_in = fork_generation();
    return std::nullopt;
  }
  cudaGetLastError();
  if (status == cudaErrorNoDevice) return "no GPU is visible (see CUDA_VISIBLE_DEVICES)";
  if (status == cudaErrorInitializationError && fork_generation() > 0) return kForked;
  if (status != cudaErrorInsufficientDriver) return cudaGetErrorString(status);
  int version = 0;
  cudaDriverGetVersion(&version);
  if (version == 0) return "no NVIDIA driver is installed";
  return concat("the NVIDIA driver supports CUDA ", version / 1000, ", but Stoker was built with ",
                CUDART_VERSION / 1000);
}

void require_cuda(int index) {
  if (const auto obstacle = cuda_obstacle()) throw Error("cannot use CUDA: " + *obstacle);
  int count = 0;
  cuda::check(cudaGetDeviceCount(&count), "count the GPUs");
  if (index < 0 || index >= count) {
    throw Error(concat("cannot use cuda:", index, ": the visible GPUs number ", count));
  }
  cuda::driver();
}

void require_nvjpeg(const std::vector<std::string>& folders) { cuda::nvjpeg::library(folders); }

Device& cuda_device(int index) {
  require_cuda(index);
  auto& devices = process_wide<Devices>();
  const std::lock_guard lock(devices.mutex);
  return devices.by_index.try_emplace(index, index).first->second;
}

}  // namespace stoker
