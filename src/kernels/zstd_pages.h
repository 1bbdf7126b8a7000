#pragma once

#include "kernels/pages/zstd_page.h"
#include "kernels/whole_pages.h"

// The kernels that decompress new pages in Zstandard, one after the other, before those are
// indexed.
namespace stoker::gpu {

STOKER_SHARED bool is_zstd(const FoundPage& found) {
  return found.task.rows.page.codec == WholePage::Codec::kZstd;
}

/// What no Zstandard block needs of another. In the grid, `x` is the page and `y` the team of its
/// frame. Those with a `z` of 0 walk states, which takes longest, and the others decode literals.
struct PrepareZstdBlocks {
  static constexpr uint32_t kThreads = pages::zstd::kBlockThreads;
  static constexpr uint32_t kResidentBlocks = 1024 / kThreads;
  union Shared {
    pages::zstd::StateWalker walker;
    pages::zstd::LiteralDecoder literals;
  };

  Grid grid() const {
    uint32_t teams = 0;
    for (uint32_t i = 0; i < uploads.count; ++i)
      teams = std::max(teams, uploads.items[i].staged.zstd_teams);
    return {uploads.total(&Staged::new_pages), teams, 2};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    const FoundPage found(uploads, block.x, &Staged::new_pages);
    const WholePage& page = found.task.rows.page;
    if (!is_zstd(found) || block.y >= pages::zstd::Frame::teams_for(page.content_bytes)) return;
    const pages::zstd::Frame frame = pages::frame_of(page, found.stored, found.work);
    if (block.z == 0) {
      shared.walker.run(team, frame, block.y);
    } else {
      shared.literals.run(frame, block.y);
    }
  }

  Uploads uploads;
};

struct InflateZstdPages {
  static constexpr uint32_t kThreads = pages::zstd::kFrameThreads;
  static constexpr uint32_t kResidentBlocks = 1024 / kThreads;
  using Shared = pages::zstd::Inflater::Memory;

  Grid grid() const {
    return {uploads.total(&Staged::zstd_teams) > 0 ? uploads.total(&Staged::new_pages) : 0};
  }

  STOKER_SHARED void operator()(const Team& /*team*/, const ThreadBlock& block,
                                Shared& shared) const {
    const FoundPage found(uploads, block.x, &Staged::new_pages);
    if (is_zstd(found))
      pages::inflate_zstd_page(found.task.rows.page, found.stored, found.work, shared);
  }

  Uploads uploads;
};

}  // namespace stoker::gpu
