#include "backend/cuda/staging.h"

#include <algorithm>

namespace stoker::cuda {
namespace {

constexpr uint64_t kAlignment = 16;

uint64_t staged_size(const Encoded& encoded) {
  return round_up(encoded.byte_count, kAlignment) + encoded.run_count * sizeof(PackedRun);
}

static_assert(sizeof(PackedRun) % kAlignment == 0);
constexpr uint64_t kMostEncoded = kPieceBytes + kPieceRows * sizeof(PackedRun);
constexpr uint64_t kMostRowStarts = round_up(4 * ListPiece::kMostWords, kAlignment);
static_assert(kStringPieceBytes <= kMostEncoded);
static_assert(2 * kMostEncoded + kMostRowStarts + 256 + sizeof(DecodeTask) <= kSmallestStaging);

}  // namespace

void Staging::reset(uint8_t* pinned, uint64_t capacity) {
  pinned_ = pinned;
  capacity_ = capacity;
  used_ = 0;
  replaces_dictionary_ = false;
  dictionary_tasks_.clear();
  row_tasks_.clear();
}

uint64_t Staging::size() const {
  return used_ + (dictionary_tasks_.size() + row_tasks_.size()) * sizeof(DecodeTask);
}

bool Staging::has_room_for(const Piece& piece) const {
  return size() + staged_size(piece.values) + staged_size(piece.levels) + kMostRowStarts +
             sizeof(DecodeTask) <=
         capacity_;
}

bool Staging::reads(const uint8_t* dictionary) const {
  return std::ranges::any_of(row_tasks_,
                             [&](const DecodeTask& task) { return task.dictionary == dictionary; });
}

void Staging::add(DecodeTask task) {
  copy(task.piece.values);
  copy(task.piece.levels);
  if (const uint32_t*& starts = task.lists.row_starts; starts != nullptr)
    starts = reinterpret_cast<const uint32_t*>(append(starts, 4 * (task.piece.rows / 32 + 1)));
  replaces_dictionary_ |= task.is_dictionary && task.offset == 0;
  (task.is_dictionary ? dictionary_tasks_ : row_tasks_).push_back(task);
}

uint8_t* Staging::append(const void* from, uint64_t bytes) {
  uint8_t* const to = pinned_ + used_;
  if (bytes > 0) std::memcpy(to, from, bytes);
  used_ += round_up(bytes, kAlignment);
  return to;
}

// What kernels read past the bytes is the runs, or at worst the tasks.
void Staging::copy(Encoded& encoded) {
  encoded.bytes = append(encoded.bytes, encoded.byte_count);
  encoded.runs = reinterpret_cast<const PackedRun*>(
      append(encoded.runs, encoded.run_count * sizeof(PackedRun)));
}

Staged Staging::seal() {
  auto* const tasks = reinterpret_cast<DecodeTask*>(pinned_ + used_);
  std::ranges::copy(row_tasks_, std::ranges::copy(dictionary_tasks_, tasks).out);
  return {pinned_, static_cast<uint32_t>(size()), static_cast<uint32_t>(dictionary_tasks_.size()),
          static_cast<uint32_t>(row_tasks_.size()), replaces_dictionary_};
}

}  // namespace stoker::cuda
