#pragma once

#include "kernels/team.h"

// A kernel is a struct that holds its arguments, is listed in kernels/all.h, and has:
//
//   static constexpr uint32_t kThreads;  the threads of a block
//   Shared                               the type of a block's shared memory, which starts as junk
//   Grid grid() const;                   how many blocks there are; with none, nothing is launched
//   STOKER_SHARED void operator()(const Team&, const ThreadBlock&, Shared&) const;
//
// It may also have:
//
//   static constexpr uint32_t kResidentBlocks;  how many blocks must fit on a multiprocessor
//   const T* read_only;                         memory that nothing writes while the kernel runs
namespace stoker::gpu {

struct Grid {
  uint64_t blocks() const { return uint64_t{x} * y * z; }

  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
};

/// A block's place in its grid. Blocks run in any order.
struct ThreadBlock {
  uint32_t x;
  uint32_t y;
  uint32_t z;
  Grid grid;
};

struct NoSharedMemory {};

constexpr uint32_t blocks_for(uint64_t items, uint32_t in_each) {
  return static_cast<uint32_t>(divide_up(items, in_each));
}

}  // namespace stoker::gpu
