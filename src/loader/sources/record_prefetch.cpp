#include "loader/sources/record_prefetch.h"

namespace stoker {

std::pair<RemoteReader::Object, Range> RecordPrefetch::find(const WindowPlan& plan,
                                                            uint64_t position) const {
  const uint64_t row =
      plan.row_at(plan.index_at(static_cast<uint32_t>(position - plan.positions.begin)));
  const auto [file, bytes] = catalog_.find(row);
  return {catalog_.files()[file].remote, bytes};
}

void RecordPrefetch::ask_ahead(const WindowPlan& plan) {
  constexpr size_t kMostAsked = 4096;
  while (!unasked_.empty() && asked_bytes_ < fetcher_.plan().lead_bytes &&
         asked_.size() < kMostAsked) {
    const uint64_t position = unasked_.front().begin;
    if (overtaken_.erase(position) == 0) {
      if (position < plan.positions.begin || position >= plan.positions.end) return;
      const auto [object, bytes] = find(plan, position);
      Asked asked{{}, bytes.size()};
      for (uint64_t offset = bytes.begin; object && offset < bytes.end;) {
        const Range block =
            fetcher_.block_at(plan.is_in_order() ? Range{0, object->entry.size} : bytes, offset);
        if (!asked.tickets.emplace_back(fetcher_.request(object, block, Fetcher::Urgency::kAhead)))
          return;
        offset = block.end;
      }
      if (object) {
        asked_bytes_ += asked.bytes;
        asked_.emplace(position, std::move(asked));
      }
    }
    if (++unasked_.front().begin == unasked_.front().end) unasked_.pop_front();
  }
}

void RecordPrefetch::read(const WindowPlan& plan, uint64_t position, std::span<uint8_t> out) {
  Lock lock(mutex_);
  ask_ahead(plan);
  const auto asked = asked_.extract(position);
  if (asked) asked_bytes_ -= asked.mapped().bytes;
  if (!asked && !unasked_.empty() && position >= unasked_.front().begin)
    overtaken_.insert(position);
  lock.unlock();

  const auto [object, bytes] = find(plan, position);
  if (!asked) return fetcher_.read_directly(object, bytes.begin, out);
  uint64_t done = 0;
  for (const Fetcher::Ticket& ticket : asked.mapped().tickets) {
    done += fetcher_.copy(ticket, bytes.begin + done, out.subspan(done));
  }
}

}  // namespace stoker
