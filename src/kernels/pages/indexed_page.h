#pragma once

#include "formats/whole_page.h"
#include "kernels/pages/hybrid.h"
#include "kernels/pages/snappy_parts.h"
#include "kernels/slice_values.h"
#include "kernels/team.h"
#include "kernels/zstd/frame.h"

namespace stoker::pages {

/// A whole page's content, with an index from which any row can be decoded alone. The index of a
/// page of strings ends with their ids, and is all that is kept of it.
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
    // They are read a word past their end.
    const uint32_t ids = page.has_strings ? (page.rows + 1) * page.value_bytes : 0;
    return padded(sizeof(Head) + 8 * (mark_count(page) + presence_count(page)) + ids) -
           sizeof(Granule);
  }
  /// The content is among the stored bytes, unless those are compressed.
  STOKER_SHARED static uint32_t content_bytes(const WholePage& page) {
    return padded(page.is_compressed() ? page.content_bytes : page.stored_bytes);
  }
  /// Whole granules, and one more that may be read.
  STOKER_SHARED static uint32_t padded(uint32_t bytes) {
    return static_cast<uint32_t>(round_up(bytes, sizeof(Granule)) + sizeof(Granule));
  }

  /// What indexing a new page writes: its index, its content, and scratch memory.
  static uint32_t work_bytes(const WholePage& page) {
    uint32_t scratch = SnappyParts::parts(page) > 0 ? sizeof(SnappyParts::Scratch) : 0;
    if (page.codec == WholePage::Codec::kZstd)
      scratch = zstd::Frame::scratch_bytes(page.content_bytes);
    return index_bytes(page) + (page.is_compressed() ? content_bytes(page) : 0) + scratch;
  }
  STOKER_SHARED static uint32_t kept_bytes(const WholePage& page) {
    return index_bytes(page) + (page.has_strings ? 0 : content_bytes(page));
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
  STOKER_SHARED uint8_t* ids() const {
    return reinterpret_cast<uint8_t*>(presence() + presence_count(page_));
  }
  STOKER_SHARED uint8_t* content() const { return content_; }
  STOKER_SHARED uint8_t* scratch() const { return content_ + content_bytes(page_); }

  /// This is team `number` of so many that share the work.
  STOKER_SHARED void keep(const Team& team, uint32_t number, uint32_t teams,
                          uint8_t* page_memory) const {
    const uint32_t split = index_bytes(page_);
    const uint32_t granules = kept_bytes(page_) / sizeof(Granule);
    team.share_unsynced(granules, number, teams, [&](uint32_t i) {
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
    if (page_.has_strings)
      return load_sized(ids() + size_t{index} * page_.value_bytes, page_.value_bytes);
    if (page_.value_bytes > 0) {
      return from_integer(
          slice.format,
          read_bits(content_, 8 * head.values_start + index * head.width, head.width));
    }
    const RunMark mark = marks()[index / RunMark::kEvery];
    return look_up(slice, dictionary, RunReader(content_, head.width, mark).at(index), fault);
  }

  /// Whether each value's result is a word of 4 or 8 bytes, just as the page or its dictionary has
  /// it.
  STOKER_SHARED bool has_words(const PageSlice& slice) const {
    const uint32_t size = slice.result_size();
    const bool is_copied =
        page_.value_bytes == 0
            ? size == slice.format.size
            : size == page_.value_bytes && slice.format.conversion == Conversion::kTruncate;
    return size >= 4 && is_copied;
  }

  /// A thread's share of some rows is a few that have one mark. A warp's are consecutive.
  STOKER_SHARED static uint32_t shares(const PageRows& rows) {
    return (rows.first % RunMark::kEvery + rows.slice.rows + RunMark::kEvery - 1) /
           RunMark::kEvery * 32;
  }

  /// The quick way for a page that `has_words` and no nulls. It calls `report(row)` for an index
  /// that is past the dictionary.
  template <class Word, class Report>
  STOKER_SHARED void copy_words(const Head& head, const PageRows& rows, const uint8_t* dictionary,
                                uint32_t share, uint8_t* out, Report report) const {
    constexpr uint32_t kCount = RunMark::kEvery / 32;
    const uint32_t mark = rows.first / RunMark::kEvery + share / 32;
    const auto for_each = [&](auto step) {
      STOKER_UNROLL
      for (uint32_t k = 0; k < kCount; ++k) {
        const uint32_t index = mark * RunMark::kEvery + 32 * k + share % 32;
        if (index - rows.first < rows.slice.rows) step(k, index);
      }
    };
    Word words[kCount] = {};
    if (page_.value_bytes > 0) {
      const uint8_t* const bytes = page_.has_strings ? ids() : content_;
      const uint32_t start = page_.has_strings ? 0 : head.values_start;
      for_each([&](uint32_t k, uint32_t index) {
        words[k] = static_cast<Word>(
            read_bits(bytes, 8 * (start + index * sizeof(Word)), 8 * sizeof(Word)));
      });
    } else {
      RunReader reader(content_, head.width, marks()[mark]);
      for_each([&](uint32_t k, uint32_t index) { words[k] = reader.at(index); });
      for_each([&](uint32_t k, uint32_t index) {
        const bool is_known = words[k] < rows.slice.dictionary_size;
        words[k] = is_known ? load<Word>(dictionary + words[k] * sizeof(Word)) : 0;
        if (!is_known) report(index - rows.first);
      });
    }
    for_each([&](uint32_t k, uint32_t index) {
      store(out + size_t{index - rows.first} * sizeof(Word), words[k]);
    });
  }

 private:
  STOKER_SHARED IndexedPage(const WholePage& page, uint8_t* index, uint8_t* content)
      : page_(page), index_(index), content_(content) {}

  /// They serve the levels first.
  STOKER_SHARED static uint32_t mark_count(const WholePage& page) {
    const bool has_runs = page.value_bytes == 0 || page.levels != WholePage::Levels::kNone;
    return has_runs ? page.rows / RunMark::kEvery + 2 : 0;
  }

  STOKER_SHARED static uint32_t presence_count(const WholePage& page) {
    return page.levels != WholePage::Levels::kNone && page.may_have_nulls ? page.rows / 32 + 1 : 0;
  }

  WholePage page_;
  uint8_t* index_;
  uint8_t* content_;
};

}  // namespace stoker::pages
