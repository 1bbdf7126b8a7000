#pragma once

#include "backend/pages/indexed_page.h"
#include "backend/pages/inflate.h"

namespace stoker::pages {

/// A team decompresses a whole page, checks it, and makes its index.
class PageIndexer {
 public:
  union Memory {
    Inflater::Memory inflating;
    struct {
      RunMark level_marks[WholePage::kMostRows / RunMark::kEvery + 1];
      uint32_t counts[kLanes];
      uint32_t spare[kLanes];
      uint32_t sound_levels;
      uint32_t sound_values;
    } runs;
  };

  /// `stored` is `IndexedPage::padded`, and `work` has its `work_bytes`.
  STOKER_SHARED PageIndexer(const WholePage& page, uint8_t* stored, uint8_t* work, Memory& memory)
      : page_(page),
        stored_(stored),
        indexed_(IndexedPage::landed(page, stored, work)),
        memory_(memory) {}

  STOKER_SHARED void run() {
    head_.is_sound = inflate() && find_sections() && follow_runs();
    team_.share(1, [&](uint32_t) { indexed_.head() = head_; });
  }

 private:
  STOKER_SHARED bool inflate() {
    return !page_.is_snappy || Inflater(stored_, page_.content_start, page_.stored_bytes,
                                        indexed_.content(), page_.content_bytes, memory_.inflating)
                                   .run();
  }

  STOKER_SHARED bool find_sections() {
    const uint8_t* const content = indexed_.content();
    uint32_t at = page_.is_snappy ? 0 : page_.content_start;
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

  STOKER_SHARED bool follow_runs() {
    constexpr uint32_t kOtherWarp = 32;
    auto& runs = memory_.runs;
    const bool has_levels = page_.levels != WholePage::Levels::kNone;
    team_.each([&](uint32_t lane) {
      if (lane == 0) {
        runs.sound_values = page_.value_bytes > 0
                                ? (values_end_ - head_.values_start) / page_.value_bytes
                                : mark_runs(indexed_.content(), head_.values_start, values_end_,
                                            head_.width, page_.rows, indexed_.marks());
      } else if (lane == kOtherWarp && has_levels) {
        runs.sound_levels =
            mark_runs(levels_, levels_start_, levels_end_, 1, page_.rows, runs.level_marks);
      }
    });
    if (has_levels && runs.sound_levels < page_.rows) return false;
    const uint32_t values = has_levels && !is_one_run_of_values() ? count_values() : page_.rows;
    head_.has_nulls = values < page_.rows;
    return values <= runs.sound_values;
  }

  STOKER_SHARED bool is_one_run_of_values() const {
    const Run run(levels_, levels_start_, 1);
    return !run.is_packed && run.length >= page_.rows && levels_[run.begin] == 1;
  }

  /// Writes the page's `Presence`.
  STOKER_SHARED uint32_t count_values() {
    auto& runs = memory_.runs;
    const uint32_t words = (page_.rows + 31) / 32;
    const uint32_t share = words / kLanes + 1;
    IndexedPage::Presence* const presence = indexed_.presence();
    team_.each([&](uint32_t lane) {
      uint32_t count = 0;
      for (uint32_t i = lane * share; i < std::min((lane + 1) * share, words); ++i) {
        const uint32_t bits = RunReader(levels_, 1, runs.level_marks[32 * i / RunMark::kEvery])
                                  .bits(32 * i, std::min(32U, page_.rows - 32 * i));
        presence[i] = {bits, count};
        count += count_ones(bits);
      }
      runs.counts[lane] = count;
    });
    team_.accumulate(runs.counts, runs.spare, kLanes,
                     [](uint32_t one, uint32_t other) { return one + other; });
    team_.share(words, [&](uint32_t i) {
      if (i >= share) presence[i].before += runs.counts[i / share - 1];
    });
    return runs.counts[kLanes - 1];
  }

  const Team team_{kLanes};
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
