#pragma once

#include <span>
#include <vector>

#include "device/gpu/kernel_timer.h"
#include "device/gpu/runtime.h"

namespace stoker::gpu {

/// Device memory in which uploads collect, to be copied and decoded together. If there are several
/// areas, each copies and decompresses on a stream of its own while the last is decoded. Not
/// thread-safe.
class DeviceStaging {
 public:
  struct Shape {
    uint8_t* memory;
    uint64_t area_bytes;
    uint32_t areas;
    /// This many uploads are launched at once, since their threads would soon wait for them.
    uint32_t most_uploads;
  };

  /// Decoding is in the order of `stream`.
  DeviceStaging(Runtime& runtime, const Shape& shape, const DecodeContext& context, Stream& stream,
                Meters& meters);
  DeviceStaging(const DeviceStaging&) = delete;
  DeviceStaging& operator=(const DeviceStaging&) = delete;
  /// Waits for all the streams.
  ~DeviceStaging();

  void add(const Staged& staged);
  /// Copies and decompresses what has collected. With several areas, decoding that is put off until
  /// the next launch, so that gathers are not queued behind it.
  void launch();
  uint64_t launched() const { return launched_; }
  /// Queues all that remains to be done for the window's rows.
  void complete(uint32_t window);

 private:
  struct Side {
    std::unique_ptr<Stream> stream;
    std::unique_ptr<Event> copied;
    std::unique_ptr<Event> decoded;
  };

  void copy_in(Stream& stream);
  void decode(const Uploads& uploads);
  void decode_copied();

  Shape shape_;
  DecodeContext context_;
  Stream& stream_;
  std::vector<Side> sides_;
  KernelTimer index_timer_;
  KernelTimer decode_timer_;
  Uploads uploads_{};
  /// Those of the area before, if they are yet to be decoded.
  Uploads copied_{};
  uint32_t area_ = 0;
  uint64_t used_ = 0;
  uint64_t launched_ = 0;
};

}  // namespace stoker::gpu
