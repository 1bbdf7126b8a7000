#include "device/cuda/memory.h"

#include <algorithm>

#include "stoker/error.h"

namespace stoker::cuda {
namespace {

int attribute(CUdevice_attribute which, int device) {
  int value = 0;
  return driver().device_attribute(&value, which, device) == CUDA_SUCCESS ? value : 0;
}

/// Mapped through the virtual memory API. `cudaFree` waits for the whole device, which can deadlock
/// collectives, and a stream-ordered pool grows in steps too coarse for a budget.
class MappedMemory final : public Memory {
 public:
  MappedMemory(CUcontext context, uint64_t bytes) : context_(context), bytes_(bytes) {}

  ~MappedMemory() override {
    const ContextScope scope(context_);
    if (mapped_) driver().unmap(address_, bytes_);
    if (address_ != 0) driver().free_addresses(address_, bytes_);
  }

  void map(CUmemLocation location, int device) {
    check(driver().reserve_addresses(&address_, bytes_, 0, 0, 0), "reserve addresses");
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = location;
    CUmemGenericAllocationHandle handle = 0;
    check(driver().create_memory(&handle, bytes_, &properties, 0), "allocate memory");
    const CUresult status = driver().map(address_, bytes_, 0, handle, 0);
    driver().release_memory(handle);  // The mapping keeps the memory alive.
    check(status, "map memory");
    mapped_ = true;
    const CUmemAccessDesc access[] = {
        {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    const size_t count = location.type == CU_MEM_LOCATION_TYPE_DEVICE ? 1 : 2;
    check(driver().set_access(address_, bytes_, access, count), "map memory");
  }

  /// Enabling peer access does not extend to mapped memory. A peer that the driver refuses, as it
  /// may where a GPU has more than eight, is no reason to withhold the memory from the others.
  void open_to(std::span<const int> peers) {
    for (const int peer : peers) {
      const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, peer},
                                   CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
      driver().set_access(address_, bytes_, &access, 1);
    }
  }

  uint8_t* data() const override {
    return reinterpret_cast<uint8_t*>(address_);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  CUcontext context_;
  uint64_t bytes_;
  CUdeviceptr address_ = 0;
  bool mapped_ = false;
};

/// For systems without that API.
class PlainMemory final : public Memory {
 public:
  PlainMemory(CUcontext context, Space space, uint64_t bytes) : context_(context), space_(space) {
    check(space == Space::kDevice ? cudaMalloc(&data_, bytes) : cudaMallocHost(&data_, bytes),
          "allocate memory");
  }

  ~PlainMemory() override {
    const ContextScope scope(context_);
    space_ == Space::kDevice ? cudaFree(data_) : cudaFreeHost(data_);
  }

  uint8_t* data() const override { return static_cast<uint8_t*>(data_); }

 private:
  CUcontext context_;
  Space space_;
  void* data_ = nullptr;
};

}  // namespace

std::unique_ptr<Memory> allocate(CUcontext context, int device, Space space, uint64_t bytes,
                                 std::span<const int> peers) {
  const ContextScope scope(context);
  if (attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, device) != 0) {
    auto memory = std::make_unique<MappedMemory>(context, bytes);
    const int node = std::max(attribute(CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, device), 0);
    try {
      memory->map(space == Space::kDevice ? CUmemLocation{CU_MEM_LOCATION_TYPE_DEVICE, device}
                                          : CUmemLocation{CU_MEM_LOCATION_TYPE_HOST_NUMA, node},
                  device);
      if (space == Space::kDevice) memory->open_to(peers);
      return memory;
    } catch (const Error&) {
      // Containers may forbid placing host memory on a NUMA node.
      if (space == Space::kDevice) throw;
    }
  }
  return std::make_unique<PlainMemory>(context, space, bytes);
}

}  // namespace stoker::cuda
