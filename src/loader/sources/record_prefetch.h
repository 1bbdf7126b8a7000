#pragma once

#include <map>
#include <set>

#include "base/mutex.h"
#include "dataset/records/record_catalog.h"
#include "io/remote/fetcher.h"
#include "plan/order.h"

namespace stoker {

/// Asks for remote records that are read one by one, some way ahead of the threads that read them.
/// In the dataset's order they share blocks; shuffled, each is a request. Thread-safe.
class RecordPrefetch {
 public:
  /// `positions` are those that will be read, in order.
  RecordPrefetch(const RecordCatalog& catalog, Fetcher& fetcher,
                 const std::vector<Range>& positions)
      : catalog_(catalog), fetcher_(fetcher), unasked_(positions.begin(), positions.end()) {}

  /// Reads the record at a position of the plan, whose file is remote.
  void read(const WindowPlan& plan, uint64_t position, std::span<uint8_t> out);

 private:
  struct Asked {
    std::vector<Fetcher::Ticket> tickets;
    uint64_t bytes = 0;
  };

  std::pair<RemoteReader::Object, Range> find(const WindowPlan& plan, uint64_t position) const;
  void ask_ahead(const WindowPlan& plan) STOKER_REQUIRES(mutex_);

  const RecordCatalog& catalog_;
  Fetcher& fetcher_;
  Mutex mutex_;
  std::deque<Range> unasked_ STOKER_GUARDED_BY(mutex_);
  std::map<uint64_t, Asked> asked_ STOKER_GUARDED_BY(mutex_);  // By position.
  uint64_t asked_bytes_ STOKER_GUARDED_BY(mutex_) = 0;
  /// Those that were read before they could be asked for.
  std::set<uint64_t> overtaken_ STOKER_GUARDED_BY(mutex_);
};

}  // namespace stoker
