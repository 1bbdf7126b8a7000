#pragma once

#include <array>
#include <vector>

#include "kernels/uploads.h"

namespace stoker::gpu {

/// The least capacity that takes any one page slice.
constexpr uint64_t kSmallestStaging = 256 * kKiB;
/// This takes a page of 1 MiB.
constexpr uint64_t kLargestStaging = WholePage::kMostBytes + 64 * kKiB;
/// A staging buffer takes at most this many times its size on the device.
constexpr uint64_t kMostGrowth = 4;

/// Packs many page slices and whole pages, and the tasks that describe them, into pinned memory for
/// one upload.
class Staging {
 public:
  void reset(uint8_t* pinned, uint64_t capacity);

  bool empty() const { return task_bytes() == 0; }
  bool has_room_for(const PageSlice& slice) const;
  bool has_room_for(const WholePage& page) const;
  bool has_room_when_empty(const WholePage& page) const;
  bool has_room_for_kept_page(const PageSlice& slice) const;

  /// Copies the page slice's bytes and picks, and reads any of its blocks that are not here yet.
  void add(DecodeTask task);
  /// A new page's bytes must have been written to `next_page()`.
  void add(PageTask task);
  uint8_t* next_page() const { return pinned_ + used_; }
  void follow(uint64_t upload) { follows_ = std::max(follows_, upload); }

  /// Writes the tasks after the bytes.
  Staged seal(uint32_t window);

 private:
  /// Consecutive blocks of a page, which end the work memory.
  struct BlockRun {
    const SnappyBlocks* blocks = nullptr;
    uint64_t page = 0;
    Range numbers;
    uint32_t work_at = 0;
  };

  /// As in a `Staged`.
  struct Teams {
    uint32_t zstd = 0;
    uint32_t segments = 0;
    uint32_t parts = 0;
    uint32_t gzip = 0;
  };

  /// In the order that `Staged` gives.
  enum PageList : uint8_t { kDictionaries, kNew, kKept };

  /// Shares out the new pages' decompressing among thread blocks.
  Teams assign_teams();
  /// The tasks in the lists up to this one.
  uint32_t count_pages(PageList last) const;
  /// The numbers of the blocks that must be read for the page slice.
  Range missing_blocks(const PageSlice& slice) const;
  bool goes_on(const PageSlice& slice) const;
  void add_blocks(DecodeTask& task);
  uint64_t task_bytes() const;
  bool fits(uint64_t bytes, uint64_t work_bytes) const;
  void copy(Encoded& encoded);
  void copy(const SlicePicks* picks, Destination& task);
  uint8_t* append(const void* from, uint64_t bytes);

  uint8_t* pinned_ = nullptr;
  uint64_t capacity_ = 0;
  uint32_t used_ = 0;
  uint32_t work_bytes_ = 0;
  uint64_t follows_ = 0;
  PhaseSet phases_;
  BlockRun run_;
  std::vector<BlockTask> block_tasks_;
  std::array<std::vector<PageTask>, kKept + 1> page_tasks_;
  std::vector<DecodeTask> dictionary_tasks_;
  std::vector<DecodeTask> row_tasks_;
};

}  // namespace stoker::gpu
