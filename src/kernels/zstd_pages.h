#pragma once

#include "kernels/pages/zstd_page.h"
#include "kernels/whole_pages.h"

// The kernels that decompress new pages in Zstandard, before those are indexed.
namespace stoker::gpu {

struct InflateZstdPages {
  static constexpr uint32_t kThreads = pages::zstd::kThreads;
  static constexpr uint32_t kResidentBlocks = 2;
  using Shared = pages::zstd::Inflater::Memory;

  Grid grid() const {
    return {uploads.total(&Staged::zstd_pages) > 0 ? uploads.total(&Staged::page_tasks) : 0};
  }

  STOKER_SHARED void operator()(const Team& /*team*/, const ThreadBlock& block,
                                Shared& shared) const {
    const FoundPage found(uploads, block.x);
    const WholePage& page = found.task.rows.page;
    if (found.is_new() && page.codec == WholePage::Codec::kZstd)
      pages::inflate_zstd_page(page, found.stored, found.work, shared);
  }

  Uploads uploads;
};

}  // namespace stoker::gpu
