#pragma once

#include "bindings.h"

namespace stoker::python {

/// What `stoker._scans.settings` gives.
struct ScanSettings {
  /// Returns `work(options)`. Other threads can run meanwhile, and a signal handler can stop it.
  template <class Work>
  auto run(Work work) const {
    WithoutGil unlocked;
    ScanOptions hooked = options;
    hooked.poll = [&] { unlocked.check_signals(); };
    hooked.progress = [&](uint64_t done, uint64_t total) {
      unlocked.with_gil([&] { progress(done, total); });
    };
    return work(hooked);
  }

  ScanOptions options;
  nb::callable progress;
};

/// Takes what `stoker._literals.literal` gives.
Literal to_literal(nb::handle value);

}  // namespace stoker::python
