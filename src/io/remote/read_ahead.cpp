#include "io/remote/read_ahead.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr uint64_t kUsualStepBack = 160 * kKiB;

}  // namespace

ReadAhead::ReadAhead(Fetcher& fetcher, size_t legs, Course leg_at)
    : fetcher_(fetcher), legs_(legs), leg_at_(std::move(leg_at)) {
  ask_ahead();
}

void ReadAhead::read(const Object& object, uint64_t offset, std::span<uint8_t> out) {
  while (!out.empty()) {
    const Held* const held = find(object, offset);
    if (held == nullptr) return fetcher_.read_directly(object, offset, out);
    const Fetcher::Ticket ticket = held->ticket;
    if (held != &stray_) {
      position_ = offset + out.size();
      ask_through(object, {offset, position_});
    }
    const bool is_just_past =
        stray_.bytes.end == held->bytes.begin && offset < held->bytes.begin + kUsualStepBack;
    if (held != &stray_ && !has_strayed_ && !is_just_past) stray_ = {};
    ask_ahead();
    const uint64_t count = fetcher_.copy(ticket, offset, out);
    offset += count;
    out = out.subspan(count);
  }
}

const ReadAhead::Held* ReadAhead::find(const Object& object, uint64_t offset) {
  if (!held_.empty() && held_.front().has(object, offset)) return &held_.front();
  const auto found =
      std::ranges::find_if(held_, [&](const Held& held) { return held.has(object, offset); });
  if (found != held_.end()) {
    drop(found - held_.begin());
    return &held_.front();
  }
  if (stray_.has(object, offset)) return &stray_;
  if (skip_to(object, offset)) return ask_next(Fetcher::Urgency::kNow) ? &held_.front() : nullptr;

  const uint64_t block = fetcher_.plan().block_bytes;
  has_strayed_ = true;
  stray_ = {nullptr, object.get(), {offset, std::min(offset + block, object->entry.size)}};
  stray_.ticket = fetcher_.request(object, stray_.bytes, Fetcher::Urgency::kNow);
  return stray_.ticket ? &stray_ : nullptr;
}

bool ReadAhead::skip_to(const Object& object, uint64_t offset) {
  constexpr size_t kMostSkipped = 64;
  Leg leg = leg_;
  size_t next = next_leg_;
  for (size_t skipped = 0;
       leg.object != object || offset < leg.bytes.begin || offset >= leg.bytes.end;) {
    if (next == legs_ || skipped == kMostSkipped) return false;
    std::optional<Leg> known = leg_at_(next++);
    if (!known) return false;
    leg = std::move(*known);
    skipped += leg.object ? 1 : 0;
    // A later leg is entered at its start, so anything else only happens to lie in it.
    if (leg.object == object && offset >= fetcher_.block_at(leg.span, leg.bytes.begin).end)
      leg.object = nullptr;
  }
  drop(held_.size());
  leg_ = std::move(leg);
  leg_.bytes.begin = offset;
  next_leg_ = next;
  return true;
}

void ReadAhead::drop(size_t count) {
  for (; count > 0; --count) {
    lead_ -= held_.front().lead;
    stray_ = std::move(held_.front());
    held_.pop_front();
  }
}

bool ReadAhead::ask_next(Fetcher::Urgency urgency) {
  while (!leg_.object || leg_.bytes.size() == 0) {
    std::optional<Leg> known = next_leg_ < legs_ ? leg_at_(next_leg_) : std::nullopt;
    if (!known) return false;
    leg_ = std::move(*known);
    ++next_leg_;
  }
  const Range bytes = fetcher_.block_at(leg_.span, leg_.bytes.begin);
  if (held_.empty() || held_.back().object != leg_.object.get() || held_.back().bytes != bytes) {
    Fetcher::Ticket ticket = fetcher_.request(leg_.object, bytes, urgency);
    if (!ticket) return false;
    const uint64_t lead = leg_.bytes.end <= bytes.end
                              ? bytes.size()
                              : bytes.end - std::clamp(leg_.rushed_end, bytes.begin, bytes.end);
    held_.push_back({std::move(ticket), leg_.object.get(), bytes, 0, lead, leg_.rushed_end});
    lead_ += lead;
  }
  held_.back().own_end = leg_.bytes.begin = std::min(bytes.end, leg_.bytes.end);
  return true;
}

void ReadAhead::ask_through(const Object& object, Range bytes) {
  const auto ends_inside = [&](const Held& last) {
    return last.object == object.get() && last.bytes.end > bytes.begin &&
           last.bytes.end < bytes.end;
  };
  while (ends_inside(held_.back()) && ask_next(Fetcher::Urgency::kNow)) {
  }
}

void ReadAhead::ask_ahead() {
  constexpr size_t kMostBlocks = 256;
  const auto lead = [&] {
    const Held& first = held_.front();
    const uint64_t position = std::max({position_, first.bytes.begin, first.rushed_end});
    return lead_ - first.lead + first.own_end - std::min(position, first.own_end);
  };
  while (held_.empty() || (lead() < fetcher_.plan().lead_bytes && held_.size() < kMostBlocks)) {
    if (!ask_next(Fetcher::Urgency::kAhead)) return;
  }
}

}  // namespace stoker
