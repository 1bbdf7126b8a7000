#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "stoker/dtype.h"

namespace stoker {

enum class DeviceKind : uint8_t { kCpu, kCuda };

struct DeviceId {
  DeviceKind kind = DeviceKind::kCpu;
  int index = 0;
};

/// A dense, row-major array, aligned to 256 bytes.
struct Tensor {
  void* data = nullptr;
  DType dtype = DType::kFloat32;
  int dimensions = 1;
  std::array<int64_t, 2> shape{};
};

/// One tensor for each feature. The values are complete: any stream may read them at once.
struct Batch {
  std::vector<Tensor> tensors;
  DeviceId device;
  /// The tensors stay valid while a copy of this lives, and for GPU work queued until then.
  std::shared_ptr<const void> owner;
};

}  // namespace stoker
