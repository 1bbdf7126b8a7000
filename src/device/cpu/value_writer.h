#pragma once

#include <utility>

#include "device/cpu/kernels.h"

namespace stoker::cpu {

/// Converts the items of lists, and writes them end to end. They are collected first, so that short
/// lists too are converted by vectorised loops.
class ValueWriter {
 public:
  void begin(const Element& element, uint8_t* out);
  /// What is added from now on goes there.
  void aim(uint8_t* out) {
    flush();
    out_ = out;
  }
  void add(const uint8_t* items, uint64_t count);
  void add_nulls(uint64_t count);
  /// Returns whether all since `begin` were free of faults.
  bool finish() {
    flush();
    return is_faultless_;
  }

 private:
  void flush();

  Kernels kernels_ = choose_kernels();
  const Element* element_ = nullptr;
  uint32_t size_ = 0;
  uint8_t* out_ = nullptr;
  uint32_t collected_ = 0;
  bool has_nulls_ = false;
  bool is_faultless_ = true;
  ConvertScratch scratch_;
  alignas(64) uint8_t values_[8 * kTileRows];
  alignas(64) uint8_t results_[8 * kTileRows];
  uint8_t nulls_[kTileRows];
};

}  // namespace stoker::cpu
