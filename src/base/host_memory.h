#pragma once

#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "base/meters.h"

namespace stoker {

/// Memory aligned to 256 bytes. All but small blocks go straight back to the system when freed.
uint8_t* allocate_host(uint64_t bytes);
void free_host(uint8_t* data, uint64_t bytes) noexcept;

/// Keeps large blocks out of malloc, which would hold on to one for each thread that had used it.
template <class T>
struct ReturningAllocator {
  using value_type = T;
  static constexpr size_t kLarge = 128 * 1024 / sizeof(T);

  ReturningAllocator() = default;
  template <class Other>
  explicit ReturningAllocator(const ReturningAllocator<Other>& /*other*/) {}

  T* allocate(size_t count) {
    if (count < kLarge) return std::allocator<T>().allocate(count);
    return reinterpret_cast<T*>(allocate_host(count * sizeof(T)));
  }
  void deallocate(T* items, size_t count) noexcept {
    if (count < kLarge) return std::allocator<T>().deallocate(items, count);
    free_host(reinterpret_cast<uint8_t*>(items), count * sizeof(T));
  }
  bool operator==(const ReturningAllocator&) const = default;
};

template <class T>
using LargeVector = std::vector<T, ReturningAllocator<T>>;

class MemoryLimit;

struct OverLimit : std::exception {
  OverLimit(const MemoryLimit* exceeded, uint64_t bytes) : memory_limit(exceeded), wanted(bytes) {}
  const MemoryLimit* memory_limit;
  uint64_t wanted;
};

/// The part of a budget that one reader may use. Not thread-safe.
class MemoryLimit {
 public:
  MemoryLimit(uint64_t limit, Ledger& ledger) : limit_(limit), ledger_(&ledger) {}

  void exchange(uint64_t old_bytes, uint64_t new_bytes) {
    const uint64_t total = used_ - old_bytes + new_bytes;
    if (total > limit_) throw OverLimit(this, total);
    used_ = total;
    ledger_->remove(old_bytes);
    ledger_->add(new_bytes);
  }

  void refund(uint64_t bytes) noexcept {
    used_ -= bytes;
    ledger_->remove(bytes);
  }

 private:
  uint64_t limit_;
  uint64_t used_ = 0;
  Ledger* ledger_;
};

/// Bytes that count against a memory limit for as long as this lives.
class Charge {
 public:
  explicit Charge(MemoryLimit& memory_limit) : memory_limit_(memory_limit) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { memory_limit_.refund(bytes_); }

  void set(uint64_t bytes) {
    if (bytes == bytes_) return;
    memory_limit_.exchange(bytes_, bytes);
    bytes_ = bytes;
  }

 private:
  MemoryLimit& memory_limit_;
  uint64_t bytes_ = 0;
};

/// A buffer that counts against a memory limit.
class HostBuffer {
 public:
  /// Wide loads and stores may reach this far past the end.
  static constexpr uint64_t kPadding = 64;

  /// The bytes that a buffer of `size` takes.
  static uint64_t cost(uint64_t size);

  explicit HostBuffer(MemoryLimit& memory_limit) : charge_(memory_limit) {}
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  ~HostBuffer() { free_host(data_, allocated_); }

  /// Makes room for `size` bytes. Growing discards the contents.
  void reserve(uint64_t size);
  /// The same, but it keeps the first `kept` bytes, and grows by more than it must.
  void grow(uint64_t size, uint64_t kept);
  uint8_t* data() const { return data_; }
  bool holds(uint64_t size) const { return size + kPadding <= allocated_; }

 private:
  Charge charge_;
  uint8_t* data_ = nullptr;
  uint64_t allocated_ = 0;
};

/// Bytes that are added to at the end, and count against a memory limit.
class ByteBuilder {
 public:
  explicit ByteBuilder(MemoryLimit& memory_limit) : buffer_(memory_limit) {}

  /// Returns the new bytes.
  uint8_t* extend(uint64_t count) {
    if (!buffer_.holds(size_ + count)) buffer_.grow(size_ + count, size_);
    return buffer_.data() + std::exchange(size_, size_ + count);
  }
  void clear(uint64_t kept = 0) { size_ = kept; }

  uint64_t size() const { return size_; }
  std::span<uint8_t> bytes() const { return {buffer_.data(), size_}; }

 private:
  HostBuffer buffer_;
  uint64_t size_ = 0;
};

}  // namespace stoker
