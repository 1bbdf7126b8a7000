#pragma once

#include <algorithm>

#include "kernels/uploads.h"

namespace stoker::gpu {

/// One kernel makes all the copies, since asking the copy engine costs a driver call for each.
struct CopyUploads {
  /// Just enough loads are in flight to fill the bus. More would only queue, and every other
  /// kernel's launch and completion would wait behind them.
  static constexpr uint32_t kThreads = 256;
  static constexpr uint32_t kLoads = 4;
  static constexpr uint32_t kAtOnce = 2;
  /// Each block has a byte of the word that says an upload is done.
  static constexpr uint32_t kBlocksEach = sizeof Staged::kCopied;
  using Shared = NoSharedMemory;

  Grid grid() const { return {kBlocksEach, std::min(uploads.count, kAtOnce)}; }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block,
                                Shared& /*shared*/) const {
    constexpr uint32_t kStride = kBlocksEach * kThreads;
    for (uint32_t number = block.y; number < uploads.count; number += block.grid.y) {
      const Upload& upload = uploads.items[number];
      const auto* const from = reinterpret_cast<const Granule*>(upload.staged.pinned);
      auto* const to = reinterpret_cast<Granule*>(upload.device);
      const uint32_t count = blocks_for(upload.staged.bytes, sizeof(Granule));
      team.each_unsynced([&](uint32_t thread) {
        for (uint32_t i = block.x * kThreads + thread; i < count; i += kLoads * kStride) {
          Granule loaded[kLoads] = {};
          for (uint32_t k = 0; k < kLoads; ++k) {
            if (i + k * kStride < count) loaded[k] = load<Granule>(&from[i + k * kStride]);
          }
          for (uint32_t k = 0; k < kLoads; ++k) {
            if (i + k * kStride < count) store(&to[i + k * kStride], loaded[k]);
          }
        }
      });
      team.sync();
      team.once_unsynced(
          [&] { tell_host_of_reads(*reinterpret_cast<uint64_t*>(upload.staged.pinned), block.x); });
    }
  }

  Uploads uploads;
};

}  // namespace stoker::gpu
