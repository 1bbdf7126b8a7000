#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "stoker/batch.h"

namespace stoker {

/// How to read the columns by which rows are chosen.
struct ScanOptions {
  DeviceId device{};
  /// As for a loader.
  std::optional<uint64_t> memory{};
  /// Runs on the calling thread every few hundredths of a second. Throw to stop the scan.
  std::function<void()> poll{};
  /// Is told the rows that have been read, and how many there are to read.
  std::function<void(uint64_t done, uint64_t total)> progress{};
};

}  // namespace stoker
