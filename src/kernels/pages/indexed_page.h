#pragma once

#include "formats/whole_page.h"
#include "kernels/pages/hybrid.h"
#include "kernels/slice_values.h"
#include "kernels/team.h"
#include "kernels/zstd/frame.h"

namespace stoker::pages {

/// A whole page's content, with an index from which any row can be decoded alone.
class IndexedPage {
 public:
  struct alignas(Granule) Head {
    /// In the content's bytes.
    uint32_t values_start;
    uint32_t width;
    bool has_nulls;
    bool is_sound;
  };

  /// For 32 rows: which have values, and how many values come before them.
  struct alignas(8) Presence {
    uint32_t bits;
    uint32_t before;
  };

  STOKER_SHARED static uint32_t index_bytes(const WholePage& page) {
    const uint32_t words = page.levels != WholePage::Levels::kNone ? page.rows / 32 + 1 : 0;
    return padded(sizeof(Head) + 8 * (mark_count(page) + words)) - sizeof(Granule);
  }
  /// The content is among the stored bytes, unless those are compressed.
  STOKER_SHARED static uint32_t content_bytes(const WholePage& page) {
    return padded(page.is_compressed() ? page.content_bytes : page.stored_bytes);
  }
  /// Whole granules, and one more that may be read.
  STOKER_SHARED static uint32_t padded(uint32_t bytes) {
    return static_cast<uint32_t>(round_up(bytes, sizeof(Granule)) + sizeof(Granule));
  }

  /// What indexing a new page writes. Zstandard needs scratch memory too.
  static uint32_t work_bytes(const WholePage& page) {
    const uint32_t scratch =
        page.codec == WholePage::Codec::kZstd ? zstd::Frame::scratch_bytes(page.content_bytes) : 0;
    return index_bytes(page) + (page.is_compressed() ? content_bytes(page) : 0) + scratch;
  }
  static uint32_t kept_bytes(const WholePage& page) {
    return index_bytes(page) + content_bytes(page);
  }

  STOKER_SHARED static IndexedPage uploaded(const WholePage& page, uint8_t* stored, uint8_t* work) {
    return {page, work, page.is_compressed() ? work + index_bytes(page) : stored};
  }
  STOKER_SHARED static IndexedPage kept(const WholePage& page, uint8_t* page_memory) {
    return {page, page_memory, page_memory + index_bytes(page)};
  }

  STOKER_SHARED Head& head() const { return *reinterpret_cast<Head*>(index_); }
  STOKER_SHARED RunMark* marks() const { return reinterpret_cast<RunMark*>(index_ + sizeof(Head)); }
  STOKER_SHARED Presence* presence() const {
    return reinterpret_cast<Presence*>(marks() + mark_count(page_));
  }
  STOKER_SHARED uint8_t* content() const { return content_; }

  STOKER_SHARED void keep(const Team& team, uint8_t* page_memory) const {
    const uint32_t split = index_bytes(page_);
    team.share((split + content_bytes(page_)) / sizeof(Granule), [&](uint32_t i) {
      const uint32_t at = i * sizeof(Granule);
      store(page_memory + at, load<Granule>(at < split ? index_ + at : content_ + (at - split)));
    });
  }

  /// Whether the row of a sound page has a value. If so, `row` becomes that value's index.
  STOKER_SHARED bool find_value(const Head& head, uint32_t& row) const {
    if (!head.has_nulls) return true;
    const Presence word = presence()[row / 32];
    const uint32_t bit = 1U << row % 32;
    row = word.before + count_ones(word.bits & (bit - 1));
    return (word.bits & bit) != 0;
  }

  STOKER_SHARED uint64_t value_at(const Head& head, const PageSlice& slice,
                                  const uint8_t* dictionary, uint32_t index,
                                  FaultKind& fault) const {
    if (page_.value_bytes > 0) {
      return from_integer(
          slice.format,
          read_bits(content_, 8 * head.values_start + index * head.width, head.width));
    }
    const RunMark mark = marks()[index / RunMark::kEvery];
    return look_up(slice, dictionary, RunReader(content_, head.width, mark).at(index), fault);
  }

 private:
  STOKER_SHARED IndexedPage(const WholePage& page, uint8_t* index, uint8_t* content)
      : page_(page), index_(index), content_(content) {}

  /// They serve the levels first.
  STOKER_SHARED static uint32_t mark_count(const WholePage& page) {
    const bool has_runs = page.value_bytes == 0 || page.levels != WholePage::Levels::kNone;
    return has_runs ? page.rows / RunMark::kEvery + 2 : 0;
  }

  WholePage page_;
  uint8_t* index_;
  uint8_t* content_;
};

}  // namespace stoker::pages
