#pragma once

#include <chrono>
#include <cstdint>
#include <future>
#include <vector>

// A GPU that is simulated on host threads, for Stoker's own tests. It is far slower than the CPU
// back end. It keeps only the order that CUDA promises, so a missing wait gives a wrong batch, or a
// report from ThreadSanitizer. Its memory is the host's, so tests can read batches directly.
namespace stoker::simulated {

/// Whether it takes the place of CUDA, as the only GPU. It starts on only if the environment has
/// STOKER_SIMULATE_GPU=1.
bool is_on();
void set_enabled(bool on);

/// Streams that are made from now on pause at random, for up to `longest`. The seed decides their
/// pauses and the order of their thread blocks.
void set_delays(uint64_t seed, std::chrono::microseconds longest);

uint64_t open_streams();

/// Allocations that would take the device's memory above this throw `OutOfMemoryError`.
void set_capacity(uint64_t bytes);
uint64_t used_bytes();
/// The most that was in use since the last call.
uint64_t take_peak_bytes();

/// A caller's work on a stream of its own, like a slow model: it reads device memory, but only once
/// it is told to finish.
class PendingRead {
 public:
  PendingRead(const void* device, uint64_t bytes);
  PendingRead(const PendingRead&) = delete;
  PendingRead& operator=(const PendingRead&) = delete;
  ~PendingRead() { finish(); }

  /// Returns what it read.
  const std::vector<uint8_t>& finish();

 private:
  std::vector<uint8_t> seen_;
  std::promise<void> go_;
  std::shared_future<std::chrono::steady_clock::time_point> done_;
};

}  // namespace stoker::simulated
