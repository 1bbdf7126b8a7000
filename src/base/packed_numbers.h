#pragma once

#include <algorithm>
#include <bit>
#include <string>

#include "base/archive.h"
#include "base/portable.h"

namespace stoker {

/// A list of numbers, each in as many bits as the largest needs.
class PackedNumbers {
 public:
  static constexpr int kMostBits = 56;

  PackedNumbers() = default;
  PackedNumbers(uint64_t size, uint64_t value) {
    while (size_ < size) push_back(value);
  }

  uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  uint64_t operator[](uint64_t index) const {
    const uint64_t bit = index * width_;
    return load<uint64_t>(&bytes_[bit / 8]) >> bit % 8 & ((1ULL << width_) - 1);
  }

  void push_back(uint64_t value) {
    if (value >> width_ != 0) widen(std::bit_width(value));
    const uint64_t bit = size_++ * width_;
    if (bit / 8 + 8 > bytes_.size()) bytes_.resize(bytes_for(size_));
    // Whole words, since a load that overlaps only part of the last store must wait for it.
    char* const word = &bytes_[bit / 64 * 8];
    store(word, load<uint64_t>(word) | value << bit % 64);
    if (bit % 64 + width_ > 64) store(word + 8, value >> (64 - bit % 64));
  }

  void transfer(Archive& archive) {
    archive(size_, width_, bytes_);
    if (width_ < 1 || width_ > kMostBits || size_ > 8 * bytes_.size() ||
        bytes_.size() != bytes_for(size_))
      throw Malformed("a list of numbers has the wrong size");
  }

 private:
  /// Reading takes a whole word, so the bytes go on after the last number.
  uint64_t bytes_for(uint64_t size) const {
    return size == 0 ? 0 : round_up((size - 1) * width_ / 8 + 8, 64);
  }

  void widen(uint64_t width) {
    PackedNumbers wider;
    wider.width_ = width;
    for (uint64_t i = 0; i < size_; ++i) wider.push_back((*this)[i]);
    *this = std::move(wider);
  }

  uint64_t size_ = 0;
  uint64_t width_ = 1;
  std::string bytes_;
};

}  // namespace stoker
