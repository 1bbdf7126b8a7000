#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

namespace stoker {

using Clock = std::chrono::steady_clock;

/// Counts bytes in use, and remembers the most.
class Ledger {
 public:
  void add(uint64_t bytes) {
    const uint64_t now = current_ += bytes;
    uint64_t peak = peak_;
    while (now > peak && !peak_.compare_exchange_weak(peak, now)) {
    }
  }
  void remove(uint64_t bytes) { current_ -= bytes; }
  uint64_t current() const { return current_; }
  uint64_t peak() const { return peak_; }

 private:
  std::atomic<uint64_t> current_ = 0;
  std::atomic<uint64_t> peak_ = 0;
};

enum class Stage : uint8_t { kRead, kDecompress, kParse, kUpload, kDecode, kGather, kNone };
constexpr size_t kStageCount = static_cast<size_t>(Stage::kNone);

/// A loader's running totals, shared by its threads.
struct Meters {
  Ledger device;
  Ledger host;
  std::atomic<uint64_t> bytes_read = 0;
  std::atomic<uint64_t> bytes_fetched = 0;
  std::atomic<uint64_t> images_on_gpu = 0;
  std::atomic<uint64_t> images_on_host = 0;
  std::atomic<uint64_t> pages_on_gpu = 0;
  std::array<std::atomic<int64_t>, kStageCount> nanoseconds{};

  void add(Stage stage, std::chrono::nanoseconds time) {
    nanoseconds.at(static_cast<size_t>(stage)) += time.count();
  }
  double seconds(Stage stage) const {
    return static_cast<double>(nanoseconds.at(static_cast<size_t>(stage))) * 1e-9;
  }
};

/// Divides one thread's time among the stages. A nested scope pauses the one around it. Under a
/// profiler, each stretch of a stage is also an NVTX range.
class StageClock {
 public:
  class Scope {
   public:
    Scope(StageClock& clock, Stage stage) : clock_(clock), outer_(clock.enter(stage)) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { clock_.enter(outer_); }

   private:
    StageClock& clock_;
    Stage outer_;
  };

  /// Moves the time counted so far to `meters`.
  void report(Meters& meters) {
    for (size_t i = 0; i < kStageCount; ++i) {
      meters.add(static_cast<Stage>(i), std::exchange(spent_[i], {}));
    }
  }

 private:
  static bool has_profiler();
  static void switch_range(Stage from, Stage to);

  Stage enter(Stage stage) {
    if (is_profiled_) [[unlikely]] {
      switch_range(stage_, stage);
    }
    const Clock::time_point now = Clock::now();
    if (stage_ != Stage::kNone) spent_[static_cast<size_t>(stage_)] += now - since_;
    since_ = now;
    return std::exchange(stage_, stage);
  }

  Stage stage_ = Stage::kNone;
  bool is_profiled_ = has_profiler();
  Clock::time_point since_;
  std::array<Clock::duration, kStageCount> spent_{};
};

}  // namespace stoker
