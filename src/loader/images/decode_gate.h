#pragma once

#include <condition_variable>

#include "base/arena.h"
#include "base/meters.h"
#include "base/mutex.h"

namespace stoker {

/// Has threads take turns at images that need more memory than each has to itself.
class DecodeGate {
 public:
  static constexpr uint64_t kEachThread = kMiB;

  /// Reserves the memory to decode one image, for as long as this lives.
  class Pass {
   public:
    Pass(DecodeGate& gate, uint64_t bytes) : gate_(gate), bytes_(bytes > kEachThread ? bytes : 0) {
      if (bytes_ == 0) return;
      if (bytes_ > gate.capacity_) throw CapacityRequest(CapacityKind::kDecoding, bytes_);
      Lock lock(gate.mutex_);
      while (gate.used_ + bytes_ > gate.capacity_) gate.freed_.wait(lock);
      gate.used_ += bytes_;
      gate.ledger_.add(bytes_);
    }
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

    ~Pass() {
      if (bytes_ == 0) return;
      const Lock lock(gate_.mutex_);
      gate_.used_ -= bytes_;
      gate_.ledger_.remove(bytes_);
      gate_.freed_.notify_all();
    }

   private:
    DecodeGate& gate_;
    uint64_t bytes_;
  };

  DecodeGate(uint64_t capacity, Ledger& ledger) : capacity_(capacity), ledger_(ledger) {}

 private:
  uint64_t capacity_;
  Ledger& ledger_;
  Mutex mutex_;
  std::condition_variable freed_;
  uint64_t used_ STOKER_GUARDED_BY(mutex_) = 0;
};

}  // namespace stoker
