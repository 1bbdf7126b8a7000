#pragma once

#include "formats/snappy_blocks.h"
#include "formats/whole_page.h"
#include "kernels/atomics.h"
#include "kernels/pages/snappy.h"

namespace stoker::pages {

/// Shares a large page in Snappy among teams. Common writers compress each 64 KiB alone, so a team
/// can write such a *part* once it knows an element at or before its start.
///
/// To find those, the stored bytes are cut into *segments*, which are measured all at once. Each
/// segment's team must guess its first element. It walks from a little earlier, since a walk from
/// any byte soon falls in step with the true one. The last team to finish joins the segments, and
/// measures again those that were guessed wrong.
class SnappyParts {
  static constexpr uint32_t kPart = SnappyBlocks::kBytes;
  static constexpr uint32_t kRunUp = 256;
  static constexpr uint32_t kSegment = ChainMemory::kTile - kRunUp - sizeof(Granule);

 public:
  struct Segment {
    /// Where its first element begins, and the next segment's.
    uint32_t entry;
    uint32_t exit;
    uint32_t length;
  };

  struct alignas(Granule) Scratch {
    Segment segments[WholePage::kMostBytes / kSegment + 1];
    ElementPlace starts[WholePage::kMostBytes / kPart + 1];
    /// Whether the elements add up to the page.
    bool has_starts;
  };

  /// Both are 0 for a page that one team decompresses.
  STOKER_SHARED static uint32_t parts(const WholePage& page) {
    const bool is_shared = page.codec == WholePage::Codec::kSnappy &&
                           page.content_bytes > kPart / 2 * 3 &&
                           page.content_start < page.stored_bytes;
    return is_shared ? (page.content_bytes - 1) / kPart + 1 : 0;
  }
  STOKER_SHARED static uint32_t segments(const WholePage& page) {
    return parts(page) > 0 ? (page.stored_bytes - page.content_start - 1) / kSegment + 1 : 0;
  }

  /// `finished` counts the teams of both stages, from 0.
  STOKER_SHARED SnappyParts(const WholePage& page, const uint8_t* stored, uint8_t* scratch,
                            AtomicWord& finished)
      : page_(page),
        stored_(stored),
        scratch_(*reinterpret_cast<Scratch*>(scratch)),
        finished_(finished) {}

  /// The first stage.
  STOKER_SHARED void measure(uint32_t number, ChainMemory& memory) const {
    const uint32_t begin = page_.content_start + number * kSegment;
    Segment& segment = scratch_.segments[number];
    Chain chain(stored_, number > 0 ? begin - kRunUp : begin, end_of(number), RunUp{begin}, memory);
    chain.take_tile();
    team_.share(1, [&](uint32_t) { segment = {begin, chain.next(), chain.length()}; });
    team_.each([&](uint32_t thread) {
      if (thread * ChainMemory::kSlice >= kRunUp + sizeof(Granule)) return;
      chain.for_each(thread, [&](SnappyElement element, const uint8_t*, uint32_t at, uint32_t) {
        if (at < begin && at + element.stored > begin) segment.entry = at + element.stored;
      });
    });
    if (finish(1, segments(page_), nullptr)) join(memory);
  }

  /// The second stage. Returns true to the last team, and sets `is_whole` to whether all went well.
  /// If not, the page may yet be sound when it is taken in one piece.
  STOKER_SHARED bool write(uint32_t part, uint8_t* content, SnappyMemory& memory,
                           bool& is_whole) const {
    ElementPlace place = scratch_.starts[part];
    const uint32_t size = std::min(page_.content_bytes - part * kPart, uint32_t{kPart});
    const bool is_sound =
        scratch_.has_starts && write_snappy(stored_, place, page_.stored_bytes,
                                            content + size_t{part} * kPart, size, memory);
    return finish(is_sound ? 1 : 1 + kFailure, segments(page_) + parts(page_), &is_whole);
  }

 private:
  static constexpr AtomicWord kFailure = AtomicWord{1} << 32;

  /// Elements before the segment count for nothing. A long literal there is likely a false one,
  /// which would lead far away.
  struct RunUp {
    STOKER_SHARED SnappyElement operator()(const uint8_t* bytes, uint32_t at) const {
      SnappyElement element(bytes);
      if (at >= begin) return element;
      if (element.stored > kRunUp) element.stored = 1;
      element.length = 0;
      return element;
    }

    uint32_t begin;
  };

  STOKER_SHARED uint32_t end_of(uint32_t segment) const {
    return std::min(page_.content_start + (segment + 1) * kSegment, page_.stored_bytes);
  }

  /// Returns true to the last of so many teams, which then sees all that the others wrote.
  STOKER_SHARED bool finish(AtomicWord own, uint32_t teams, bool* has_no_failure) const {
    team_.sync();
    return team_.all([&](uint32_t thread) {
      if (thread > 0) return true;
      fence_device();
      const AtomicWord all = atomic_add(finished_, own) + own;
      if (all % kFailure < teams) return false;
      fence_device();
      if (has_no_failure != nullptr) *has_no_failure = all < kFailure;
      return true;
    });
  }

  STOKER_SHARED void join(ChainMemory& memory) const {
    uint32_t at = page_.content_start;
    uint32_t written = 0;
    while (at < page_.stored_bytes && written < page_.content_bytes) {
      const uint32_t number = (at - page_.content_start) / kSegment;
      Segment segment = scratch_.segments[number];
      if (segment.entry != at) {
        Chain chain(stored_, at, end_of(number), ParseSnappy{}, memory);
        chain.take_tile();
        segment = {at, chain.next(), chain.length()};
      }
      const uint32_t end = std::min(written + segment.length, page_.content_bytes);
      team_.once_unsynced([&] {
        for (uint32_t part = (written + kPart - 1) / kPart; part * kPart < end; ++part)
          scratch_.starts[part] = {at, -static_cast<int32_t>(part * kPart - written)};
      });
      at = segment.exit;
      written += segment.length;
    }
    team_.once_unsynced(
        [&] { scratch_.has_starts = at == page_.stored_bytes && written == page_.content_bytes; });
  }

  const Team team_{kThreads};
  WholePage page_;
  const uint8_t* stored_;
  Scratch& scratch_;
  AtomicWord& finished_;
};

}  // namespace stoker::pages
