#include "device/gpu/device_staging.h"

#include <algorithm>

namespace stoker::gpu {

DeviceStaging::DeviceStaging(Runtime& runtime, const Shape& shape, const DecodeContext& context,
                             Stream& stream, Meters& meters)
    : runtime_(runtime),
      shape_(shape),
      context_(context),
      stream_(stream),
      index_timer_(runtime, Stage::kDecode, meters),
      decode_timer_(runtime, Stage::kDecode, meters),
      group_bytes_(shape.copy_streams > 0 ? shape.bytes / 3 : shape.bytes) {
  while (copy_streams_.size() < shape.copy_streams) copy_streams_.push_back(runtime.make_stream());
}

DeviceStaging::~DeviceStaging() {
  for (const std::unique_ptr<Stream>& stream : copy_streams_) stream->finish();
  stream_.finish();
  index_timer_.collect();
  decode_timer_.collect();
}

void DeviceStaging::start() {
  if (copy_streams_.empty()) return;
  freed_ = &next_event();
  stream_.record(*freed_);
}

template <class Wanted>
void DeviceStaging::launch_if(Wanted is_wanted) {
  for (auto group = collecting_.begin(); group != collecting_.end();) {
    if (!is_wanted(*group)) {
      ++group;
      continue;
    }
    launch(*group);
    group = collecting_.erase(group);
  }
}

void DeviceStaging::add(const Staged& staged) {
  launch_if([&](const Group& group) {
    return group.first <= staged.follows ||
           (group.window == staged.window && group.bytes + staged.device_bytes() > group_bytes_);
  });
  ++uploads_;
  auto group = std::ranges::find(collecting_, staged.window, &Group::window);
  if (group == collecting_.end()) group = collecting_.insert(group, {staged.window, uploads_});
  group->uploads.items[group->uploads.count++] = {staged, nullptr};
  group->follows = std::max(group->follows, staged.follows);
  group->bytes += staged.device_bytes();
  if (group->uploads.count == shape_.most_uploads) launch_window(staged.window);
}

void DeviceStaging::launch_through(uint64_t upload) {
  launch_if([&](const Group& group) { return group.first <= upload; });
}

void DeviceStaging::launch_window(uint32_t window) {
  launch_if([&](const Group& group) { return group.window == window; });
}

void DeviceStaging::complete(uint32_t window) {
  launch_window(window);
  size_t count = in_flight_.size();
  while (count > decoded_ && in_flight_[count - 1].window != window) --count;
  decode_through(count);
}

void DeviceStaging::launch(Group group) {
  if (copy_streams_.empty()) {
    end_ = 0;
    place(group, stream_);
    copy_in(group.uploads, stream_);
    return decode(group.uploads);
  }
  Stream& stream = *copy_streams_[launches_++ % copy_streams_.size()];
  place(group, stream);
  copy_in(group.uploads, stream);
  group.copied = &next_event();
  stream.record(*group.copied);
  in_flight_.push_back(group);

  // The next group should not have to wait for its memory to be freed.
  size_t count = decoded_;
  while (count + 1 < in_flight_.size() &&
         end_ + group.bytes > in_flight_[count].begin + shape_.bytes)
    ++count;
  decode_through(count);
}

void DeviceStaging::place(Group& group, Stream& stream) {
  for (uint32_t i = 0; i < group.uploads.count; ++i) {
    Upload& upload = group.uploads.items[i];
    const uint64_t bytes = upload.staged.device_bytes();
    if (end_ % shape_.bytes + bytes > shape_.bytes) end_ = round_up(end_, shape_.bytes);
    if (i == 0) group.begin = end_;
    upload.device = shape_.memory + std::exchange(end_, end_ + bytes) % shape_.bytes;
  }
  size_t freed = 0;
  while (freed < in_flight_.size() && (end_ > in_flight_[freed].begin + shape_.bytes ||
                                       in_flight_.size() - freed >= kMostInFlight))
    ++freed;
  decode_through(freed);
  for (; freed > 0; --freed, --decoded_) {
    freed_ = in_flight_.front().decoded;
    in_flight_.pop_front();
  }
  if (freed_ != nullptr) stream.wait_for(*freed_);
}

void DeviceStaging::copy_in(const Uploads& uploads, Stream& stream) {
  stream.launch(CopyUploads{uploads});
  if (uploads.total(&Staged::work_bytes) == 0) return;
  index_timer_.time(stream, [&] {
    stream.launch(PrepareZstdBlocks{uploads});
    stream.launch(InflateZstdPages{uploads});
    stream.launch(InflateGzipPages{uploads});
    stream.launch(MeasureSnappySegments{uploads});
    stream.launch(IndexPages{uploads, context_.ids});
  });
}

// Groups of one window are decoded in one launch, unless one must follow another.
void DeviceStaging::decode_through(size_t count) {
  while (decoded_ < count) {
    const Group& first = in_flight_[decoded_];
    Event& decoded = next_event();
    Uploads uploads{};
    do {
      Group& group = in_flight_[decoded_++];
      stream_.wait_for(*group.copied);
      group.decoded = &decoded;
      std::copy_n(group.uploads.items, group.uploads.count, uploads.items + uploads.count);
      uploads.count += group.uploads.count;
    } while (decoded_ < count && in_flight_[decoded_].window == first.window &&
             in_flight_[decoded_].follows < first.first &&
             uploads.count + in_flight_[decoded_].uploads.count <= Uploads::kMost);
    decode(uploads);
    stream_.record(decoded);
  }
}

Event& DeviceStaging::next_event() {
  constexpr size_t kEvents = 4 * kMostInFlight;
  if (events_.size() < kEvents) events_.push_back(runtime_.make_event(Event::Use::kOrdering));
  return *events_[events_used_++ % kEvents];
}

void DeviceStaging::decode(const Uploads& uploads) {
  PhaseSet phases;
  for (uint32_t i = 0; i < uploads.count; ++i) phases.add(uploads.items[i].staged.phases);
  decode_timer_.time(stream_, [&] {
    for (uint32_t phase = 0; phase < PhaseSet::kPhases; ++phase) {
      if (phases.has(phase, PhaseStep::kDictionaryPages))
        stream_.launch(DecodePageRows{uploads, context_, true, phase});
      if (phases.has(phase, PhaseStep::kDictionaries))
        stream_.launch(DecodeSlices<false>{uploads, context_, true, phase});
      if (phases.has(phase, PhaseStep::kSlices))
        stream_.launch(DecodeSlices<false>{uploads, context_, false, phase});
      if (phases.has(phase, PhaseStep::kPickedSlices))
        stream_.launch(DecodeSlices<true>{uploads, context_, false, phase});
      if (phases.has(phase, PhaseStep::kPageRows))
        stream_.launch(DecodePageRows{uploads, context_, false, phase});
      if (phases.has(phase, PhaseStep::kKeeping)) stream_.launch(KeepPages{uploads, phase});
    }
  });
}

}  // namespace stoker::gpu
