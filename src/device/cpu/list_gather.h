#pragma once

#include <atomic>

#include "device/cpu/value_writer.h"

namespace stoker::cpu {

/// One thread's means of taking lists out of windows. Each call returns its earliest fault.
class ListGatherer {
 public:
  explicit ListGatherer(const ProgramView& program) : program_(program) {}

  FaultWord write_padded(const GatherJob& job);
  /// `staged_bytes` counts the bytes that were wanted in the ragged staging. Lists beyond its
  /// capacity are left out.
  FaultWord stage_ragged(const GatherJob& job, const RaggedStaging& staging,
                         std::atomic<uint64_t>& staged_bytes);

 private:
  /// These return false if there is a fault.
  bool pad_rows(const GatherJob& job, const TensorPlan& tensor, uint8_t* out);
  bool stage_tile(const GatherJob& job, uint32_t key, Range rows, const RaggedStaging& staging,
                  std::atomic<uint64_t>& staged_bytes);
  void add_items(const uint8_t* window, const Element& element, uint64_t start, uint64_t count);

  ProgramView program_;
  ValueWriter writer_;
};

}  // namespace stoker::cpu
