#include "device/gpu/uploader.h"

#include "formats/slice_picks.h"
#include "kernels/pages/indexed_page.h"

namespace stoker::gpu {

Uploader::Uploader(LaunchQueue& queue, uint8_t* buffers, uint64_t staging_bytes,
                   std::span<uint64_t> uploads, Meters& meters, StageClock& clock)
    : queue_(queue),
      buffers_(buffers),
      staging_bytes_(staging_bytes),
      meters_(meters),
      clock_(clock),
      uploads_(uploads) {
  staging_.reset(buffers_, staging_bytes_);
}

void Uploader::aim(const DecodeTarget& target, uint8_t* window) {
  const bool is_new_window = target.window != target_.window;
  if (is_new_window) send();
  // The phases of the cursor's last window are not known here, so those are launched first.
  if (is_new_window || target.last_upload != target_.last_upload) {
    phases_ = {};
    follows_ = *target.last_upload;
  }
  target_ = target;
  place_ = {target.dictionary, window, target.column, target.offset, 0};
}

void Uploader::add_rows(const PageSlice& slice, const ListSlice& lists, uint32_t rows) {
  const StageClock::Scope uploading(clock_, Stage::kUpload);
  phases_.add_slice();
  make_room(staging_.has_room_for(slice));
  staging_.add(DecodeTask{next_task(), slice, lists, false});
  place_.offset += slice.picks != nullptr ? slice.picks->size() : rows;
}

void Uploader::add_dictionary(const PageSlice& slice, uint32_t first_entry) {
  const StageClock::Scope uploading(clock_, Stage::kUpload);
  if (first_entry == 0 && phases_.begin_dictionary()) start_launch();
  make_room(staging_.has_room_for(slice));
  DecodeTask task{next_task(), slice, {}, true};
  task.offset = first_entry;
  staging_.add(task);
}

bool Uploader::can_keep(const WholePage& page) const {
  return pages::IndexedPage::kept_bytes(page) <= target_.page_memory.size();
}

uint8_t* Uploader::memory_for(const WholePage& page, PageRows::Origin origin) {
  if (phases_.add_page_rows(origin)) start_launch();
  make_room(staging_.has_room_for(page));
  return staging_.next_page();
}

void Uploader::add_page_rows(const PageRows& rows) {
  if (rows.origin == PageRows::Origin::kKept) {
    if (phases_.add_page_rows(rows.origin)) start_launch();
    make_room(staging_.has_room_for_kept_page(rows.slice));
  } else {
    ++new_pages_;
  }
  staging_.add(PageTask{next_task(), rows, target_.page_memory.data()});
  if (rows.origin == PageRows::Origin::kDictionary) return;
  place_.offset += rows.slice.picks != nullptr ? rows.slice.picks->size() : rows.slice.rows;
}

void Uploader::make_room(bool has_room) {
  if (!has_room) send();
  if (!staging_.empty()) return;
  const StageClock::Scope uploading(clock_, Stage::kUpload);
  queue_.launch_waiting();
  queue_.await_upload(std::exchange(uploads_[current_], 0), buffers_ + current_ * staging_bytes_);
}

void Uploader::start_launch() {
  send();
  follows_ = *target_.last_upload;
}

Destination Uploader::next_task() {
  if (cursors_.empty() || cursors_.back() != target_.last_upload)
    cursors_.push_back(target_.last_upload);
  staging_.follow(follows_);
  place_.phase = phases_.phase();
  return place_;
}

void Uploader::send() {
  if (staging_.empty()) return;
  const StageClock::Scope uploading(clock_, Stage::kUpload);
  const Staged staged = staging_.seal(target_.window);
  uploads_[current_] = queue_.upload(staged);
  for (uint64_t* const last_upload : cursors_) *last_upload = uploads_[current_];
  cursors_.clear();
  meters_.pages_on_gpu += std::exchange(new_pages_, 0) + staged.block_tasks;
  current_ = (current_ + 1) % uploads_.size();
  staging_.reset(buffers_ + current_ * staging_bytes_, staging_bytes_);
}

void Uploader::finish() {
  send();
  target_ = {};
}

}  // namespace stoker::gpu
