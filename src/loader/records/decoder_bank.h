#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "backend/images/jpeg_decoder.h"
#include "loader/pool.h"

namespace stoker {

/// A pipeline's JPEG decoders, which its threads share. Few calls are in flight, since each has its
/// own memory.
class DecoderBank {
 public:
  DecoderBank(Device& device, const DecoderShape& shape, uint32_t count, Ledger& ledger)
      : shape_(shape) {
    for (uint32_t i = 0; i < shape.decoders_for(count); ++i)
      decoders_.emplace_back(device, shape.space, shape.library_bytes(), ledger);
    for (uint32_t i = 0; i < count; ++i)
      idle_.push_back(&units_.emplace_back(device, shape, i, ledger));
  }

  bool accepts(const ImageJob& job) const { return !units_.empty() && shape_.accepts(job); }
  size_t count_fitting(std::span<const ImageJob> jobs) const { return shape_.count_fitting(jobs); }

  /// Waits for a decoder. Returns false if it refuses the jobs.
  bool decode(std::span<const ImageJob> jobs, const PixelFormat& format) {
    const auto put_back = [this](Unit* unit) {
      const std::lock_guard lock(mutex_);
      idle_.push_back(unit);
      returned_.notify_one();
    };
    const std::unique_ptr<Unit, decltype(put_back)> unit(borrow(), put_back);
    return dynamic_cast<JpegDecoder&>(decoders_[unit->slot % decoders_.size()].memory())
        .decode(jobs, format, unit->scratch.data(), unit->slot);
  }

 private:
  struct Unit {
    Unit(Device& device, const DecoderShape& shape, uint32_t number, Ledger& ledger)
        : slot(number), scratch(device, Space::kDevice, shape.scratch_bytes(), ledger) {}

    uint32_t slot;
    Lease scratch;
  };

  Unit* borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [this] { return !idle_.empty(); });
    Unit* const unit = idle_.back();
    idle_.pop_back();
    return unit;
  }

  DecoderShape shape_;
  std::deque<Lease> decoders_;
  std::deque<Unit> units_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<Unit*> idle_;
};

}  // namespace stoker
