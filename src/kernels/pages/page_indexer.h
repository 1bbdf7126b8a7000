#pragma once

#include "kernels/pages/indexed_page.h"
#include "kernels/pages/snappy.h"
#include "kernels/pages/strings.h"

namespace stoker::pages {

/// A team decompresses a whole page, checks it, and makes its index. One in Zstandard or gzip, or
/// that has `SnappyParts`, must have been through the kernels for that.
class PageIndexer {
 public:
  using Memory = SnappyMemory;

  /// `stored` is `IndexedPage::padded`, and `work` has its `work_bytes`.
  STOKER_SHARED PageIndexer(const WholePage& page, uint8_t* stored, uint8_t* work, Memory& memory)
      : page_(page),
        stored_(stored),
        indexed_(IndexedPage::uploaded(page, stored, work)),
        memory_(memory) {}

  /// `ids` is for a page of strings.
  STOKER_SHARED void run(const IdTable& ids) {
    head_.is_sound = inflate() && find_sections() && follow_runs(ids);
    team_.share(1, [&](uint32_t) { indexed_.head() = head_; });
  }

 private:
  STOKER_SHARED bool inflate() {
    if (!page_.is_compressed()) return true;
    if (page_.codec != WholePage::Codec::kSnappy) return indexed_.head().is_sound;
    return (SnappyParts::parts(page_) > 0 && indexed_.head().is_sound) ||
           inflate_snappy(stored_, page_.content_start, page_.stored_bytes, indexed_.content(),
                          page_.content_bytes, memory_);
  }

  STOKER_SHARED bool find_sections() {
    const uint8_t* const content = indexed_.content();
    uint32_t at = page_.is_compressed() ? 0 : page_.content_start;
    values_end_ = at + page_.content_bytes;
    levels_ = stored_;
    levels_end_ = page_.level_bytes;
    if (page_.levels == WholePage::Levels::kInContent) {
      if (page_.content_bytes < 4) return false;
      const auto length = static_cast<uint32_t>(read_bits(content, 8 * at, 32));
      if (length > page_.content_bytes - 4) return false;
      levels_ = content;
      levels_start_ = at + 4;
      at = levels_end_ = levels_start_ + length;
    }
    head_.width = 8 * page_.value_bytes;
    // A page of nulls may lack even this.
    if (page_.value_bytes == 0 && at < values_end_) head_.width = content[at++];
    head_.values_start = at;
    return page_.value_bytes > 0 || head_.width <= 32;
  }

  STOKER_SHARED bool follow_runs(const IdTable& ids) {
    uint32_t values = page_.rows;
    if (page_.levels != WholePage::Levels::kNone && !is_one_run_of_values()) {
      if (mark(levels_, levels_start_, levels_end_, 1, page_.rows) < page_.rows) return false;
      values = count_values();
    }
    head_.has_nulls = values < page_.rows;
    if (head_.has_nulls && !page_.may_have_nulls) return false;
    if (page_.has_strings) {
      return write_string_ids(indexed_.content(), head_.values_start, values_end_, values, ids,
                              indexed_.ids(), page_.value_bytes, memory_.chain);
    }
    if (page_.value_bytes > 0)
      return values <= (values_end_ - head_.values_start) / page_.value_bytes;
    return values <= mark(indexed_.content(), head_.values_start, values_end_, head_.width, values);
  }

  STOKER_SHARED uint32_t mark(const uint8_t* bytes, uint32_t begin, uint32_t end, uint32_t width,
                              uint32_t most) {
    return mark_runs(bytes, begin, end, width, most, indexed_.marks(), memory_.chain);
  }

  STOKER_SHARED bool is_one_run_of_values() const {
    const Run run(levels_, levels_start_, 1);
    return !run.is_packed && run.length >= page_.rows && run.end <= levels_end_ &&
           levels_[run.begin] == 1;
  }

  /// Writes the page's `Presence`.
  STOKER_SHARED uint32_t count_values() {
    uint32_t* const counts = memory_.chain.ends;
    const uint32_t words = (page_.rows + 31) / 32;
    const uint32_t share = words / kThreads + 1;
    IndexedPage::Presence* const presence = indexed_.presence();
    team_.each([&](uint32_t thread) {
      uint32_t count = 0;
      for (uint32_t i = thread * share; i < std::min((thread + 1) * share, words); ++i) {
        const uint32_t bits = RunReader(levels_, 1, indexed_.marks()[32 * i / RunMark::kEvery])
                                  .bits(32 * i, std::min(32U, page_.rows - 32 * i));
        if (page_.may_have_nulls) presence[i] = {bits, count};
        count += count_ones(bits);
      }
      counts[thread] = count;
    });
    team_.sum_up(counts, memory_.chain.sums);
    const uint32_t values = counts[kThreads - 1];
    team_.share(page_.may_have_nulls ? words : 0, [&](uint32_t i) {
      if (i >= share) presence[i].before += counts[i / share - 1];
    });
    return values;
  }

  const Team team_{kThreads};
  WholePage page_;
  const uint8_t* stored_;
  IndexedPage indexed_;
  Memory& memory_;
  IndexedPage::Head head_{};
  const uint8_t* levels_ = nullptr;
  uint32_t levels_start_ = 0;
  uint32_t levels_end_ = 0;
  uint32_t values_end_ = 0;
};

}  // namespace stoker::pages
