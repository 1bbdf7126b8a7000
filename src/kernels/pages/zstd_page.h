#pragma once

#include "kernels/pages/indexed_page.h"
#include "kernels/zstd/inflater.h"

namespace stoker::pages {

/// A team decompresses a new page, and leaves in its head whether that went well. It takes the same
/// buffers as the `PageIndexer` that follows.
STOKER_SHARED void inflate_zstd_page(const WholePage& page, uint8_t* stored, uint8_t* work,
                                     zstd::Inflater::Memory& memory) {
  const IndexedPage uploaded = IndexedPage::uploaded(page, stored, work);
  uint8_t* const literals = uploaded.content() + IndexedPage::content_bytes(page);
  const bool is_sound = zstd::Inflater(stored, page.content_start, page.stored_bytes,
                                       uploaded.content(), page.content_bytes, literals, memory)
                            .run();
  Team(zstd::kThreads).share(1, [&](uint32_t) { uploaded.head().is_sound = is_sound; });
}

}  // namespace stoker::pages
