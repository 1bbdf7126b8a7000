#pragma once

#include "kernels/deflate/gzip.h"
#include "kernels/whole_pages.h"

namespace stoker::gpu {

/// Decompresses the new pages in gzip before they are indexed, and leaves in each one's head
/// whether all went well.
struct InflateGzipPages {
  static constexpr uint32_t kThreads = pages::kThreads;
  static constexpr uint32_t kResidentBlocks = 1;
  using Shared = deflate::Inflater::Memory;

  Grid grid() const {
    return {uploads.total(&Staged::gzip_pages) > 0 ? uploads.total(&Staged::new_pages) : 0};
  }

  STOKER_SHARED void operator()(const Team& team, const ThreadBlock& block, Shared& shared) const {
    const FoundPage found(uploads, block.x, &Staged::new_pages);
    const WholePage& page = found.task.rows.page;
    if (page.codec != WholePage::Codec::kGzip) return;
    const bool is_sound = deflate::inflate_gzip(found.stored, page.content_start, page.stored_bytes,
                                                found.page().content(), page.content_bytes, shared);
    team.once_unsynced([&] { found.page().head().is_sound = is_sound; });
  }

  Uploads uploads;
};

}  // namespace stoker::gpu
