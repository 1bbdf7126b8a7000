#include "loader/pool.h"

#include <algorithm>

#include "base/fork.h"

namespace stoker {

Block Pool::take(Device& device, Space space, uint64_t bytes, bool may_be_busy) {
  if (bytes == 0) return {};
  const auto is_alike = [&](const Block& block) {
    return block.device == &device && (block.space == Space::kPinned) == (space == Space::kPinned);
  };
  std::vector<Block> evicted;
  {
    const std::lock_guard lock(mutex_);
    const auto match = std::ranges::find_if(cache_, [&](const Block& block) {
      return is_alike(block) && block.space == space && block.bytes == bytes &&
             (may_be_busy || block.is_quiet());
    });
    if (match != cache_.end()) {
      Block block = std::move(*match);
      cache_.erase(match);
      if (!may_be_busy) block.annex.reset();
      return block;
    }
    uint64_t freed = 0;
    for (auto block = cache_.begin(); block != cache_.end() && freed < bytes;) {
      if (is_alike(*block) && block->is_quiet()) {
        freed += block->bytes;
        evicted.push_back(std::move(*block));
        block = cache_.erase(block);
      } else {
        ++block;
      }
    }
  }
  evicted.clear();
  return {&device, space, bytes, device.allocate(space, bytes), nullptr};
}

void Pool::give(Block block) {
  if (!block.memory) return;
  const std::lock_guard lock(mutex_);
  cache_.push_back(std::move(block));
}

void Pool::discard(Block block) {
  const std::lock_guard lock(mutex_);
  discarded_.push_back(std::move(block));
}

void Pool::discard_cache() {
  const std::lock_guard lock(mutex_);
  std::ranges::move(cache_, std::back_inserter(discarded_));
  cache_.clear();
}

bool Pool::collect() {
  const std::lock_guard freeing(freeing_);
  std::vector<Block> blocks;
  {
    const std::lock_guard lock(mutex_);
    blocks.swap(discarded_);
  }
  std::erase_if(blocks, [](const Block& block) { return block.is_quiet(); });
  const std::lock_guard lock(mutex_);
  std::ranges::move(blocks, std::back_inserter(discarded_));
  return !discarded_.empty();
}

void Pool::hasten() {
  const std::lock_guard lock(mutex_);
  for (const Block& block : discarded_) block.hasten();
}

Pool& pool() { return process_wide<Pool>(); }

}  // namespace stoker
