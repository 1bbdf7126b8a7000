#pragma once

#include <deque>
#include <vector>

#include "device/gpu/kernel_timer.h"
#include "device/gpu/runtime.h"

namespace stoker::gpu {

/// A ring of device memory, through which uploads pass on their way to their windows. Each window's
/// collect, and are copied and decompressed together on one of several copy streams. They are
/// decoded only when their rows or their memory are needed, so that a slow page holds up no earlier
/// window. Not thread-safe.
class DeviceStaging {
 public:
  struct Shape {
    uint8_t* memory;
    /// Enough for the largest upload, or with copy streams for two.
    uint64_t bytes;
    /// With none, all is done at once, on the stream that decodes.
    uint32_t copy_streams;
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

  /// Makes the copy streams wait for what is on the stream that decodes, such as vocabularies. Only
  /// before the first upload.
  void start();
  /// Uploads are numbered in the order of these calls, from 1.
  void add(const Staged& staged);
  /// These start to copy and decompress what has collected: the uploads up to a number, or a
  /// window's.
  void launch_through(uint64_t upload);
  void launch_window(uint32_t window);
  /// Queues all that remains to be done for the window's rows.
  void complete(uint32_t window);

 private:
  /// Uploads of one window, which are launched together.
  struct Group {
    uint32_t window;
    /// The number of its first upload, and the greatest that any of them `follows`.
    uint64_t first;
    uint64_t follows = 0;
    uint64_t bytes = 0;
    Uploads uploads{};
    /// Once it is launched: where it begins, in bytes since the ring's first turn.
    uint64_t begin = 0;
    Event* copied = nullptr;
    /// Null until its decoding is queued.
    Event* decoded = nullptr;
  };
  /// More would only wait behind others on their streams.
  static constexpr size_t kMostInFlight = 12;

  template <class Wanted>
  void launch_if(Wanted is_wanted);
  void launch(Group group);
  /// Gives the group its memory, and makes `stream` wait until that is free.
  void place(Group& group, Stream& stream);
  void copy_in(const Uploads& uploads, Stream& stream);
  /// Queues the decoding of the first `count` groups in flight.
  void decode_through(size_t count);
  void decode(const Uploads& uploads);
  Event& next_event();

  Runtime& runtime_;
  Shape shape_;
  DecodeContext context_;
  Stream& stream_;
  std::vector<std::unique_ptr<Stream>> copy_streams_;
  /// They are used in turn, and outnumber those that are referred to.
  std::vector<std::unique_ptr<Event>> events_;
  KernelTimer index_timer_;
  KernelTimer decode_timer_;
  /// At most this much is launched at once.
  uint64_t group_bytes_;

  /// At most one for each window, oldest first.
  std::vector<Group> collecting_;
  /// The groups whose memory has not been taken again, of which the first `decoded_` are decoded.
  std::deque<Group> in_flight_;
  size_t decoded_ = 0;
  /// After this, all other memory is free.
  Event* freed_ = nullptr;
  uint64_t end_ = 0;
  uint64_t uploads_ = 0;
  uint64_t launches_ = 0;
  uint64_t events_used_ = 0;
};

}  // namespace stoker::gpu
