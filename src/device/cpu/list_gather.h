#pragma once

#include <atomic>

#include "device/cpu/value_writer.h"

namespace stoker::cpu {

/// One thread's means of taking lists out of windows. Each call returns its earliest fault.
class ListGatherer {
 public:
  explicit ListGatherer(const ProgramView& program) : program_(program) {}

  FaultWord write_padded(const GatherJob& job);
  /// `stashed` counts the bytes that were wanted in the stash. Lists beyond its room are left out.
  FaultWord stash_ragged(const GatherJob& job, const Stash& stash, std::atomic<uint64_t>& stashed);

 private:
  /// These return false if there is a fault.
  bool pad_rows(const GatherJob& job, const TensorPlan& tensor, uint8_t* out);
  bool stash_tile(const GatherJob& job, uint32_t key, Range rows, const Stash& stash,
                  std::atomic<uint64_t>& stashed);
  void add_items(const uint8_t* window, const Element& element, ListSpan items);

  ProgramView program_;
  ValueWriter writer_;
};

}  // namespace stoker::cpu
