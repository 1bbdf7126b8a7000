#include "device/cpu/copy_lists.h"
#include "device/cpu/decode.h"
#include "device/cpu/gather.h"

namespace stoker::cpu {

Kernels portable_kernels() {
  return {decode<PortableIsa>, convert_quickly, gather<PortableIsa>,          tabulate,
          pick<PortableIsa>,   copy_items,      PortableIsa::finish_streaming};
}

}  // namespace stoker::cpu
