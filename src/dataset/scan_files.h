#pragma once

#include "base/threads.h"
#include "dataset/catalog.h"

namespace stoker {

/// Calls `scan(file, data_file, cancelled)` on many threads, and `add(data_file, result)` in order.
/// It goes in rounds, so that only a few files' own copies of the schema exist at once. No `scan`
/// runs during an `add`.
template <class Scan, class Add>
void scan_files(const std::vector<FoundFile>& found, const std::function<void()>& poll, Scan scan,
                Add add) {
  using Result = std::invoke_result_t<Scan, const File&, Catalog::DataFile&, const CancelFlag&>;
  constexpr size_t kRound = 256;
  const Bound bound = bound_of(found);
  for (size_t first = 0; first < found.size(); first += kRound) {
    const size_t count = std::min(kRound, found.size() - first);
    std::vector<Catalog::DataFile> files(count);
    std::vector<Result> results(count);
    const auto scan_one = [&](size_t i, const CancelFlag& cancelled) {
      const File file(found[first + i]);
      files[i] = {found[first + i], file.stamp_at_open()};
      results[i] = scan(file, files[i], cancelled);
    };
    parallel_for(count, poll, scan_one, bound);
    for (size_t i = 0; i < count; ++i) add(std::move(files[i]), std::move(results[i]));
  }
}

}  // namespace stoker
