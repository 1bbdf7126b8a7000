#pragma once

#include "kernels/pages/indexed_page.h"
#include "kernels/zstd/inflater.h"
#include "kernels/zstd/literals.h"
#include "kernels/zstd/state_walker.h"

namespace stoker::pages {

/// The frame of a new page. It takes the same buffers as the `PageIndexer` that follows.
STOKER_SHARED zstd::Frame frame_of(const WholePage& page, uint8_t* stored, uint8_t* work) {
  const IndexedPage indexed = IndexedPage::uploaded(page, stored, work);
  return {stored,
          {page.content_start, page.stored_bytes},
          indexed.content(),
          page.content_bytes,
          indexed.scratch()};
}

/// The last stage. It leaves in the page's head whether all went well.
STOKER_SHARED void inflate_zstd_page(const WholePage& page, uint8_t* stored, uint8_t* work,
                                     zstd::Inflater::Memory& memory) {
  const bool is_sound = zstd::Inflater(frame_of(page, stored, work), memory).run();
  Team(zstd::kFrameThreads).once_unsynced([&] {
    IndexedPage::uploaded(page, stored, work).head().is_sound = is_sound;
  });
}

}  // namespace stoker::pages
