#include "device/gpu/staging.h"

#include <algorithm>

#include "formats/slice_picks.h"
#include "kernels/pages/indexed_page.h"

namespace stoker::gpu {
namespace {

using pages::IndexedPage;

constexpr uint64_t kAlignment = 16;
/// The GPU writes to the first word, so that has a cache line of its own.
constexpr uint32_t kHeadBytes = 64;

uint64_t staged_size(const Encoded& encoded) {
  return round_up(encoded.byte_count, kAlignment) + encoded.run_count * sizeof(PackedRun);
}

uint64_t staged_size(const SlicePicks* picks) {
  return picks != nullptr ? picks->word_count() * sizeof(PickWord) : 0;
}

constexpr uint64_t most_pick_bytes(uint32_t rows) {
  return SlicePicks::most_words(rows) * sizeof(PickWord);
}

static_assert(sizeof(PackedRun) % kAlignment == 0 && sizeof(PickWord) % kAlignment == 0);
constexpr uint64_t kMostEncoded = kSliceBytes + kSliceRows * sizeof(PackedRun);
constexpr uint64_t kMostRowStarts = round_up(4 * ListSlice::kMostWords, kAlignment);
static_assert(kStringSliceBytes <= kMostEncoded);
constexpr uint64_t kMostBesideBytes =
    kMostRowStarts + most_pick_bytes(kSliceRows) + 256 + sizeof(DecodeTask);
static_assert(2 * kMostEncoded + kMostBesideBytes <= kSmallestStaging);
constexpr uint64_t kBlockCapacity = SnappyBlocks::kCapacity + 2 * kAlignment + sizeof(BlockTask);
static_assert(kSliceBytes <= SnappyBlocks::kBytes);
static_assert(2 * kBlockCapacity + kMostEncoded + kMostBesideBytes <= kSmallestStaging);
static_assert(most_pick_bytes(WholePage::kMostRows) + kKiB <= kSmallestStaging);

uint64_t staged_size(const WholePage& page) {
  return IndexedPage::padded(page.stored_bytes) + PageSink::kPageSlack +
         most_pick_bytes(page.rows) + sizeof(PageTask);
}

}  // namespace

void Staging::reset(uint8_t* pinned, uint64_t capacity) {
  pinned_ = pinned;
  capacity_ = capacity;
  used_ = kHeadBytes;
  follows_ = work_bytes_ = 0;
  phases_ = {};
  run_ = {};
  block_tasks_.clear();
  for (std::vector<PageTask>& tasks : page_tasks_) tasks.clear();
  dictionary_tasks_.clear();
  row_tasks_.clear();
}

uint32_t Staging::count_pages(PageList last) const {
  size_t count = 0;
  for (size_t list = 0; list <= last; ++list) count += page_tasks_.at(list).size();
  return static_cast<uint32_t>(count);
}

uint64_t Staging::task_bytes() const {
  return block_tasks_.size() * sizeof(BlockTask) + count_pages(kKept) * sizeof(PageTask) +
         (dictionary_tasks_.size() + row_tasks_.size()) * sizeof(DecodeTask);
}

bool Staging::fits(uint64_t bytes, uint64_t work_bytes) const {
  return used_ + task_bytes() + bytes <= capacity_ &&
         work_bytes_ + work_bytes <= (kMostGrowth - 1) * capacity_;
}

bool Staging::has_room_for(const PageSlice& slice) const {
  const uint64_t rest =
      staged_size(slice.levels) + staged_size(slice.picks) + kMostRowStarts + sizeof(DecodeTask);
  if (slice.blocks == nullptr) return fits(staged_size(slice.values) + rest, 0);
  const uint64_t blocks = missing_blocks(slice).size();
  return fits(blocks * kBlockCapacity + rest, blocks * (SnappyBlocks::kBytes + 2 * kAlignment));
}

bool Staging::goes_on(const PageSlice& slice) const {
  const uint64_t first = slice.start / SnappyBlocks::kBytes;
  return slice.blocks == run_.blocks && slice.blocks->page() == run_.page &&
         first >= run_.numbers.begin && first <= run_.numbers.end;
}

Range Staging::missing_blocks(const PageSlice& slice) const {
  const uint64_t first = goes_on(slice) ? run_.numbers.end : slice.start / SnappyBlocks::kBytes;
  return {first,
          std::max(first, divide_up(slice.start + slice.values.byte_count, SnappyBlocks::kBytes))};
}

void Staging::add_blocks(DecodeTask& task) {
  PageSlice& slice = task.slice;
  const Range missing = missing_blocks(slice);
  if (!goes_on(slice)) {
    // Values must be aligned on the device, whatever precedes them in the page.
    const uint64_t shift = (0 - slice.start) % kAlignment;
    run_ = {slice.blocks,
            slice.blocks->page(),
            {missing.begin, missing.begin},
            static_cast<uint32_t>(work_bytes_ + shift)};
  }
  for (; run_.numbers.end < missing.end; ++run_.numbers.end) {
    const SnappyBlocks::Block block = slice.blocks->read(run_.numbers.end, pinned_ + used_);
    const auto work_at =
        static_cast<uint32_t>(run_.work_at + run_.numbers.size() * SnappyBlocks::kBytes);
    block_tasks_.push_back({block, used_, work_at});
    used_ += IndexedPage::padded(block.end);
    work_bytes_ = static_cast<uint32_t>(round_up(work_at + block.size, kAlignment));
  }
  // The run's blocks are the last tasks.
  const auto task_of = [&](uint64_t number) {
    return static_cast<uint16_t>(block_tasks_.size() + number - run_.numbers.end);
  };
  task.first_block = task_of(slice.start / SnappyBlocks::kBytes);
  task.end_block = task_of(divide_up(slice.start + slice.values.byte_count, SnappyBlocks::kBytes));
  slice.start += run_.work_at - run_.numbers.begin * SnappyBlocks::kBytes;
  slice.values = {};
}

bool Staging::has_room_for(const WholePage& page) const {
  return fits(staged_size(page), IndexedPage::work_bytes(page));
}

bool Staging::has_room_when_empty(const WholePage& page) const {
  return kHeadBytes + staged_size(page) <= capacity_ &&
         IndexedPage::work_bytes(page) <= (kMostGrowth - 1) * capacity_;
}

bool Staging::has_room_for_kept_page(const PageSlice& slice) const {
  return fits(staged_size(slice.picks) + sizeof(PageTask), 0);
}

void Staging::add(DecodeTask task) {
  if (task.slice.blocks != nullptr) add_blocks(task);
  copy(task.slice.values);
  copy(task.slice.levels);
  copy(task.slice.picks, task);
  if (const uint32_t*& starts = task.lists.row_starts; starts != nullptr)
    starts = reinterpret_cast<const uint32_t*>(append(starts, 4 * (task.slice.rows / 32 + 1)));
  const PhaseStep of_rows = task.pick_words > 0 ? PhaseStep::kPickedSlices : PhaseStep::kSlices;
  phases_.add(task.phase, task.is_dictionary ? PhaseStep::kDictionaries : of_rows);
  (task.is_dictionary ? dictionary_tasks_ : row_tasks_).push_back(task);
}

void Staging::add(PageTask task) {
  const WholePage& page = task.rows.page;
  const PageRows::Origin origin = task.rows.origin;
  const PageList list = origin == PageRows::Origin::kDictionary ? kDictionaries
                        : origin == PageRows::Origin::kKept     ? kKept
                                                                : kNew;
  if (list != kKept) {
    run_ = {};
    task.stored_at = std::exchange(used_, used_ + IndexedPage::padded(page.stored_bytes));
    task.work_at = std::exchange(work_bytes_, work_bytes_ + IndexedPage::work_bytes(page));
  }
  copy(task.rows.slice.picks, task);
  phases_.add(task.phase,
              list == kDictionaries ? PhaseStep::kDictionaryPages : PhaseStep::kPageRows);
  if (origin == PageRows::Origin::kNewToKeep) phases_.add(task.phase, PhaseStep::kKeeping);
  page_tasks_.at(list).push_back(task);
}

uint8_t* Staging::append(const void* from, uint64_t bytes) {
  uint8_t* const to = pinned_ + used_;
  if (bytes > 0) std::memcpy(to, from, bytes);
  used_ += round_up(bytes, kAlignment);
  return to;
}

// What kernels read past the bytes is the runs, or at worst the tasks.
void Staging::copy(Encoded& encoded) {
  encoded.bytes = append(encoded.bytes, encoded.byte_count);
  encoded.runs = reinterpret_cast<const PackedRun*>(
      append(encoded.runs, encoded.run_count * sizeof(PackedRun)));
}

void Staging::copy(const SlicePicks* picks, Destination& task) {
  if (picks == nullptr) return;
  task.pick_words = static_cast<uint16_t>(picks->word_count());
  task.picks_at = std::exchange(used_, used_ + staged_size(picks));
  picks->for_each_word([out = reinterpret_cast<PickWord*>(pinned_ + task.picks_at)](
                           const PickWord& word) mutable { *out++ = word; });
}

Staging::Teams Staging::assign_teams() {
  Teams teams;
  for (const PageList list : {kDictionaries, kNew}) {
    for (PageTask& task : page_tasks_.at(list)) {
      const WholePage& page = task.rows.page;
      if (page.codec == WholePage::Codec::kZstd)
        teams.zstd = std::max(teams.zstd, pages::zstd::Frame::teams_for(page.content_bytes));
      if (page.codec == WholePage::Codec::kGzip) ++teams.gzip;
      task.first_segment = teams.segments;
      task.first_part = teams.parts;
      teams.segments += pages::SnappyParts::segments(page);
      teams.parts += pages::SnappyParts::parts(page);
    }
  }
  return teams;
}

Staged Staging::seal(uint32_t window) {
  const Teams teams = assign_teams();
  std::memset(pinned_, 0, kHeadBytes);
  uint8_t* end = pinned_ + used_;
  const auto write = [&]<class Task>(const std::vector<Task>& tasks) {
    end = reinterpret_cast<uint8_t*>(std::ranges::copy(tasks, reinterpret_cast<Task*>(end)).out);
  };
  write(block_tasks_);
  for (const std::vector<PageTask>& tasks : page_tasks_) write(tasks);
  write(dictionary_tasks_);
  write(row_tasks_);
  return {pinned_,
          static_cast<uint32_t>(used_ + task_bytes()),
          work_bytes_,
          static_cast<uint32_t>(block_tasks_.size()),
          count_pages(kKept),
          count_pages(kNew),
          count_pages(kDictionaries),
          static_cast<uint32_t>(dictionary_tasks_.size()),
          static_cast<uint32_t>(row_tasks_.size()),
          teams.zstd,
          teams.segments,
          teams.parts,
          teams.gzip,
          window,
          phases_,
          follows_};
}

}  // namespace stoker::gpu
