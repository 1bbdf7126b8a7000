#pragma once

#include "device/gpu/launch_queue.h"
#include "device/gpu/staging.h"

namespace stoker::gpu {

/// One thread's way to send page slices and whole pages to the GPU.
class Uploader final : public PageSink {
 public:
  /// One staging buffer is filled while the others are uploaded. `uploads` has the latest upload
  /// from each, which may be an earlier uploader's.
  Uploader(LaunchQueue& queue, uint8_t* buffers, uint64_t staging_bytes,
           std::span<uint64_t> uploads, Meters& meters, StageClock& clock);
  ~Uploader() = default;

  void aim(const DecodeTarget& target, uint8_t* window);
  uint32_t window() const { return target_.window; }

  /// Without any picks, the page slice has `rows` of the window.
  void add_rows(const PageSlice& slice, const ListSlice& lists, uint32_t rows);
  void add_dictionary(const PageSlice& slice, uint32_t first_entry);
  bool can_take(const WholePage& page) const override { return staging_.has_room_when_empty(page); }
  bool can_keep(const WholePage& page) const override;
  bool jumps() const override { return target_.jumps; }
  uint8_t* memory_for(const WholePage& page, PageRows::Origin origin) override;
  void add_page_rows(const PageRows& rows) override;

  void send();
  /// Sends, and lets other threads go on with the cursors.
  void finish();

 private:
  void make_room(bool has_room);
  void start_launch();
  /// Where the next task goes.
  Destination next_task();

  LaunchQueue& queue_;
  uint8_t* buffers_;
  uint64_t staging_bytes_;
  Meters& meters_;
  StageClock& clock_;
  std::span<uint64_t> uploads_;
  size_t current_ = 0;
  Staging staging_;
  /// The `last_upload` of each cursor that has tasks in it.
  std::vector<uint64_t*> cursors_;
  uint64_t new_pages_ = 0;

  DecodeTarget target_;
  Destination place_{};
  PhaseCounter phases_;
  uint64_t follows_ = 0;
};

}  // namespace stoker::gpu
