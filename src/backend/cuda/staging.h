#pragma once

#include <vector>

#include "backend/cuda/kernels.h"

namespace stoker::cuda {

/// The least room that takes any one piece.
constexpr uint64_t kSmallestStaging = 256 * kKiB;

/// Packs many pieces, and the tasks that describe them, into pinned memory for one upload.
class Staging {
 public:
  void reset(uint8_t* pinned, uint64_t capacity);

  bool empty() const { return dictionary_tasks_.empty() && row_tasks_.empty(); }
  bool has_room_for(const Piece& piece) const;
  /// Whether any row here refers to the dictionary at this address.
  bool reads(const uint8_t* dictionary) const;

  /// Copies the piece's bytes.
  void add(DecodeTask task);

  /// Writes the tasks after the bytes.
  Staged seal();

 private:
  uint64_t size() const;
  void copy(Encoded& encoded);
  uint8_t* append(const void* from, uint64_t bytes);

  uint8_t* pinned_ = nullptr;
  uint64_t capacity_ = 0;
  uint64_t used_ = 0;
  bool replaces_dictionary_ = false;
  std::vector<DecodeTask> dictionary_tasks_;
  std::vector<DecodeTask> row_tasks_;
};

}  // namespace stoker::cuda
